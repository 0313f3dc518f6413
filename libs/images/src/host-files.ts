import { createReadStream, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Header } from 'tar-stream';
import { resolveInRoot } from './resolve-path.js';
import type { LayerEntry } from './write-layer.js';

type Item = { header: Partial<Header>; text?: string };

const readBytes = 1024 * 1024;

/** A layer of files that keep their paths on this machine, where loaders and runtimes look for them. */
export class HostFiles {
  private readonly items = new Map<string, Item>();

  /** Adds a file, if it exists, with every link on the way to it. */
  addFile(path: string, { keepTime = false } = {}): void {
    if (!existsSync(path)) return;
    const real = this.follow(path);
    const stats = statSync(real);
    if (!stats.isFile()) return;
    const mode = stats.mode & 0o111 ? 0o755 : 0o644;
    const mtime = new Date(keepTime ? Math.floor(stats.mtimeMs) : 0);
    this.add(real, { header: { type: 'file', mode, size: stats.size, mtime } });
  }

  /** Returns the files added. They keep their times, by which a runtime trusts its compiled copies. */
  addTree(directory: string, leaveOut?: RegExp): string[] {
    if (!existsSync(directory)) return [];
    return readdirSync(directory, { withFileTypes: true })
      .filter(({ name }) => !leaveOut?.test(name))
      .sort((left, right) => (left.name < right.name ? -1 : 1))
      .flatMap((child) => {
        const path = join(directory, child.name);
        if (child.isDirectory()) return this.addTree(path, leaveOut);
        this.addFile(path, { keepTime: true });
        return [path];
      });
  }

  addLink(path: string, target: string): void {
    this.add(join(this.follow(dirname(path)), basename(path)), linkTo(target));
  }

  addText(path: string, text: string): void {
    this.add(path, { header: { type: 'file', mode: 0o644 }, text });
  }

  addDirectory(path: string, mode = 0o755): void {
    this.add(path, { header: { type: 'directory', mode } });
  }

  async *entries(): AsyncGenerator<LayerEntry> {
    for (const [path, { header, text }] of [...this.items].sort(([left], [right]) =>
      left < right ? -1 : 1,
    )) {
      const named = { ...header, name: path.slice(1) };
      if (text !== undefined) yield { header: named, content: Buffer.from(text) };
      else if (header.size === undefined) yield { header: named };
      else if (header.size < readBytes) yield { header: named, content: readFileSync(path) };
      else yield { header: named, content: createReadStream(path, { highWaterMark: readBytes }) };
    }
  }

  private follow(path: string): string {
    return resolveInRoot('/', path, {
      onLink: (link, target) => this.add(link, linkTo(target)),
      onLeave: (directory) => this.addDirectory(directory),
    });
  }

  /** The first item for a path stays. */
  private add(path: string, item: Item): void {
    if (path === '/' || this.items.has(path)) return;
    this.addDirectory(dirname(path));
    this.items.set(path, item);
  }
}

const linkTo = (linkname: string): Item => ({ header: { type: 'symlink', mode: 0o777, linkname } });
