import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { objectStoreContract, temporaryDirectory } from '#test-harness';
import { DirectoryStore, openStore } from './index.js';

describe('the contract', () =>
  objectStoreContract(() => new DirectoryStore(join(temporaryDirectory(), 'store'))));

it('leaves no empty directory behind', async () => {
  const root = join(temporaryDirectory(), 'a b');
  const store = openStore(pathToFileURL(root).href);
  await store.put('a/b/c', Buffer.from('x'));
  expect(readdirSync(root)).toEqual(['a']);
  await store.delete(['a/b/c']);
  expect(readdirSync(root)).toEqual([]);
});

it('is unavailable when its directory cannot be made', async () => {
  const root = join(temporaryDirectory(), 'file');
  writeFileSync(root, '');
  await expect(new DirectoryStore(root).put('a/b', Buffer.from('x'))).rejects.toMatchObject({
    code: 'UNAVAILABLE',
    message: expect.stringContaining(root),
  });
});

it.each(['', '/plain/path', 'ftp://user:secret@localhost/store'])('refuses the URL %j', (url) => {
  expect(() => openStore(url)).toThrow(/must name a local directory/);
});
