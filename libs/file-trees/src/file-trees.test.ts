import * as fs from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { asOrdinaryUser, describeTree, makeSampleTree, temporaryDirectory } from '#test-harness';
import { buildTree, copyTree, removeTree, syncTree, type TreeEntry } from './index.js';

const attributes = { mode: 0o700, uid: 0, gid: 0, mtime: 0 };
const build = (root: string, entries: TreeEntry[]) =>
  buildTree(root, Readable.from(entries.map((entry) => ({ entry, extents: Readable.from([]) }))));

it('copies every kind of entry, with its owner', async () => {
  const [source, copy] = [makeSampleTree(temporaryDirectory()), temporaryDirectory()];
  if (process.geteuid?.() === 0) fs.lchownSync(join(source, 'outside'), 12, 34);
  await copyTree(source, copy);
  expect(describeTree(copy)).toEqual(describeTree(source));
  const { uid, gid } = fs.lstatSync(join(source, 'outside'));
  expect(fs.lstatSync(join(copy, 'outside'))).toMatchObject({ uid, gid });
  await expect(copyTree(source, copy)).rejects.toThrow(/not empty/);
});

it('copies, syncs and removes what has mode 000, as an ordinary user', async () => {
  const home = temporaryDirectory();
  const [source, ...copies] = ['source', 'one', 'two'].map((name) => join(home, name));
  await asOrdinaryUser(home, async () => {
    makeSampleTree(source);
    const expected = describeTree(source);
    const closed = ['', 'a', 'a/b/text'];
    const modes = closed.map((name) => fs.statSync(join(source, name)).mode);
    for (const name of closed.toReversed()) fs.chmodSync(join(source, name), 0);
    await Promise.all(copies.map((copy) => copyTree(source, copy)));
    for (const root of [source, ...copies]) {
      await syncTree(root);
      for (const [index, name] of closed.entries()) {
        expect(fs.statSync(join(root, name)).mode & 0o777).toBe(0);
        fs.chmodSync(join(root, name), modes[index]);
      }
      expect(describeTree(root)).toEqual(expected);
      fs.chmodSync(join(root, 'a'), 0);
      await removeTree(root);
    }
    expect(fs.readdirSync(home)).toEqual([]);
  });
});

it('copies and removes a tree deeper than the longest path, following no link', async () => {
  const [home, outside] = [temporaryDirectory(), temporaryDirectory()];
  fs.writeFileSync(join(outside, 'file'), '');
  const paths = Array.from({ length: 150 }, (_, depth) =>
    Array(depth + 1)
      .fill('d'.repeat(40))
      .join('/'),
  );
  await build(join(home, 'deep'), [
    ...paths.map((path) => ({ type: 'directory' as const, path, ...attributes })),
    { type: 'symlink', path: `${paths.at(-1)}/link`, target: outside, ...attributes },
  ]);
  await copyTree(join(home, 'deep'), join(home, 'copy'));
  for (const name of ['deep', 'copy', 'absent']) await removeTree(join(home, name));
  expect([fs.readdirSync(home), fs.readdirSync(outside)]).toEqual([[], ['file']]);
});

it.each<TreeEntry>([
  { type: 'file', path: '../outside/new', size: 0, ...attributes },
  { type: 'file', path: 'out/new', size: 0, ...attributes },
  { type: 'file', path: 'out-file', size: 0, ...attributes },
  { type: 'directory', path: 'out', ...attributes },
  { type: 'hardlink', path: 'twin', target: 'out/file' },
  { type: 'hardlink', path: 'twin', target: '../outside/file' },
])('refuses the $type $path, which leads outside', async (entry) => {
  const home = temporaryDirectory();
  const outside = join(home, 'outside');
  fs.mkdirSync(outside);
  fs.writeFileSync(join(outside, 'file'), 'mine');
  const before = describeTree(outside);
  const building = build(join(home, 'tree'), [
    { type: 'symlink', path: 'out', target: outside, ...attributes },
    { type: 'symlink', path: 'out-file', target: join(outside, 'file'), ...attributes },
    entry,
  ]);
  await expect(building).rejects.toMatchObject({ reason: 'INVALID_TREE_ENTRY' });
  expect(describeTree(outside)).toEqual(before);
});
