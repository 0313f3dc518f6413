import { execFileSync } from 'node:child_process';
import { createCipheriv, createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';

const nobody = 65534;

/** Runs `action` without root's rights, in a directory that it may write to. */
export async function asOrdinaryUser(directory: string, action: () => Promise<void>): Promise<void> {
  if (process.geteuid?.() !== 0) return action();
  fs.chownSync(directory, nobody, nobody);
  process.setegid?.(nobody);
  process.seteuid?.(nobody);
  try {
    await action();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(0);
  }
}

/** Incompressible bytes that depend on the seed alone. */
export const seededBytes = (seed: string | number, size: number): Buffer =>
  createCipheriv('aes-256-ctr', createHash('sha256').update(String(seed)).digest(), Buffer.alloc(16)).update(
    Buffer.alloc(size),
  );

/** Makes a tree with every kind of entry. A stored fixture holds this very tree, so it must not change. */
export function makeSampleTree(root: string): string {
  const at = (name: string) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(name, 'latin1')]);
  const files = {
    'a/b/text': 'hello\n',
    empty: '',
    'odd \xff\n': 'odd',
    'read-only/file': 'kept',
    sparse: 'head',
  };
  const directories = ['a/b', 'a', 'hollow', 'read-only', ''];
  for (const name of directories) fs.mkdirSync(at(name), { recursive: true });
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(at(name), content);
  fs.truncateSync(at('sparse'), 4 * 1024 * 1024);
  fs.appendFileSync(at('sparse'), 'middle');
  fs.truncateSync(at('sparse'), 8 * 1024 * 1024);
  fs.writeFileSync(
    at('pages'),
    Array.from({ length: 200 }, (_, page) => `${page}`.padEnd(4096, '.')).join(''),
  );
  fs.linkSync(at('a/b/text'), at('same-text'));
  fs.symlinkSync('/etc', at('outside'));
  fs.symlinkSync(Buffer.from('../\xfe', 'latin1'), at('dangling'));
  execFileSync('mkfifo', [join(root, 'pipe')]);
  for (const [index, name] of [...Object.keys(files), 'pages', 'pipe', ...directories].entries()) {
    fs.chmodSync(at(name), directories.includes(name) ? 0o750 : 0o640);
    fs.utimesSync(at(name), 0, 1_700_000_000.25 + index);
  }
  for (const name of ['outside', 'dangling']) fs.lutimesSync(at(name), 0, 5);
  fs.utimesSync(at('empty'), 0, '-1.5');
  fs.chmodSync(at('pages'), 0o4755);
  fs.chmodSync(at('read-only'), 0o555);
  return root;
}

/** A line for each entry, with all that a faithful copy keeps but the owner. */
export function describeTree(root: string, path = ''): string[] {
  const location = Buffer.concat([Buffer.from(root), Buffer.from(path, 'latin1')]);
  const stats = fs.lstatSync(location, { bigint: true });
  const line = `${JSON.stringify(path)} ${stats.mode.toString(8)} ${stats.mtimeNs / 1000n}`;
  if (stats.isDirectory()) {
    const names = fs.readdirSync(location, 'latin1').sort();
    return [line, ...names.flatMap((name) => describeTree(root, `${path}/${name}`))];
  }
  if (stats.isSymbolicLink()) return [`${line} ${fs.readlinkSync(location, 'latin1')}`];
  const content = stats.isFile() ? createHash('sha256').update(fs.readFileSync(location)).digest('hex') : '';
  return [`${line} ${stats.nlink} ${content}`];
}
