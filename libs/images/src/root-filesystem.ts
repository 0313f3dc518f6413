import { linkSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Header } from 'tar-stream';
import { type Attributes, pacer, removeTree, setAttributes } from '#file-trees';
import type { ArchiveEntry } from './read-layer.js';
import { resolveInRoot, statsAt } from './resolve-path.js';

const whiteout = '.wh.';
const opaqueWhiteout = '.wh..wh..opq';
const setIdBits = 0o6000;
const maxGibibytes = 64;
const entryOverheadBytes = 16 * 1024;
const impliedDirectory: Attributes = { mode: 0o755, uid: 0, gid: 0, mtime: 0 };

function attributesOf({ mode, uid, gid, mtime, pax }: Header): Attributes {
  // An id too large for the header is in its extension.
  const extended = pax as { uid?: string; gid?: string } | null;
  return {
    mode: mode & 0o7777,
    uid: Number(extended?.uid ?? uid) || 0,
    gid: Number(extended?.gid ?? gid) || 0,
    mtime: (mtime.getTime() || 0) * 1000,
  };
}

/**
 * Stacks layers in a new directory that nothing else writes to. Every path is resolved inside it, and its
 * last name is replaced, never followed. Devices, FIFOs and the setuid and setgid bits of files are left out.
 */
export class RootFilesystem {
  private readonly pace = pacer();
  /** Applied at the end, since a later layer may write to a read-only directory. */
  private readonly directories = new Map([['/', impliedDirectory]]);
  /** What the current layer made, with its parents: whiteouts hide only what lies below. */
  private readonly fresh = new Set<string>();
  private bytes = 0;

  constructor(private readonly root: string) {
    mkdirSync(root, 0o700);
  }

  async apply(layer: AsyncIterable<ArchiveEntry>): Promise<void> {
    this.fresh.clear();
    for await (const entry of layer) {
      await this.pace();
      this.bytes += entry.header.size + entryOverheadBytes;
      if (this.bytes > maxGibibytes * 2 ** 30) throw new Error(`it unpacks to more than ${maxGibibytes} GiB`);
      const path = this.locate(entry.header.name);
      if (posix.basename(path).startsWith(whiteout)) await this.applyWhiteout(path);
      else await this.add(path, entry);
    }
  }

  async finish(): Promise<void> {
    for (const [path, attributes] of [...this.directories].sort(([a], [b]) => b.length - a.length)) {
      await this.pace();
      // A later entry may have removed it, or put a link in its way.
      if (this.locate(path) !== path || !this.isDirectory(path)) continue;
      setAttributes(this.onHost(path), 'directory', attributes);
    }
  }

  private async add(path: string, entry: ArchiveEntry): Promise<void> {
    const { type, linkname, size } = entry.header;
    const attributes = attributesOf(entry.header);
    const location = this.onHost(path);
    if (type === 'directory' && this.isDirectory(path)) {
      this.markFresh(path);
      this.directories.set(path, attributes);
      return;
    }
    if (path === '/') throw new Error('it replaces the root directory');
    this.makeDirectory(posix.dirname(path));
    if (statsAt(location)) await removeTree(location);
    this.markFresh(path);
    if (type === 'directory') {
      mkdirSync(location, 0o700);
      this.directories.set(path, attributes);
    } else if (type === 'link') {
      const target = this.onHost(this.locate(linkname ?? ''));
      if (statsAt(target)?.isDirectory() !== false) throw new Error(`the hard link ${path} leads to no file`);
      linkSync(target, location);
    } else if (type === 'symlink') {
      symlinkSync(linkname ?? '', location);
      setAttributes(location, type, attributes);
    } else if (type === 'file' || type === 'contiguous-file') {
      const options = { flag: 'wx', mode: 0o600 };
      if (size <= 64 * 1024) writeFileSync(location, await buffer(entry), options);
      else await writeFile(location, entry, options);
      setAttributes(location, type, { ...attributes, mode: attributes.mode & ~setIdBits });
    } else if (!type) {
      throw new Error(`${path} is of an unknown type`);
    }
  }

  private async applyWhiteout(path: string): Promise<void> {
    const { dir, base } = posix.parse(path);
    if (base === opaqueWhiteout) return this.hideChildren(dir);
    const name = base.slice(whiteout.length);
    if (['', '.', '..'].includes(name)) throw new Error(`the whiteout ${path} names no file`);
    await this.hide(posix.join(dir, name));
  }

  private async hide(path: string): Promise<void> {
    if (this.fresh.has(path)) await this.hideChildren(path);
    else if (statsAt(this.onHost(path))) await removeTree(this.onHost(path));
  }

  private async hideChildren(path: string): Promise<void> {
    if (!this.isDirectory(path)) return;
    for (const name of readdirSync(this.onHost(path))) await this.hide(posix.join(path, name));
  }

  private makeDirectory(path: string): void {
    if (this.isDirectory(path)) return;
    this.makeDirectory(posix.dirname(path));
    mkdirSync(this.onHost(path), 0o700);
    this.directories.set(path, impliedDirectory);
  }

  private markFresh(path: string): void {
    for (let next = path; !this.fresh.has(next); next = posix.dirname(next)) this.fresh.add(next);
  }

  /** Follows links in all but the last name. */
  private locate(name: string): string {
    const { dir, base } = posix.parse(posix.resolve('/', name));
    return posix.join(resolveInRoot(this.root, dir), base);
  }

  private isDirectory(path: string): boolean {
    return statsAt(this.onHost(path))?.isDirectory() ?? false;
  }

  private onHost(path: string): string {
    return join(this.root, path);
  }
}
