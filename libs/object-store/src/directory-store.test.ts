import { execFileSync } from 'node:child_process';
import { closeSync, openSync, readdirSync, writeFileSync } from 'node:fs';
import { open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { listKeys, objectStoreContract, temporaryDirectory } from '#test-harness';
import { fileCall } from './file-call.js';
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

it.each(['timeout=soon', 'timeout=3601', 'region=eu'])('refuses the parameter %s', (parameter) => {
  expect(() => openStore(`file:///store?${parameter}`)).toThrow(/timeout/);
});

it('gives up while the file system hangs, leaves a thread for other work, and recovers', async () => {
  const root = temporaryDirectory();
  const store = new DirectoryStore(root, 100);
  // Opening a FIFO that has no writer blocks its thread, as a call to a dead mount does.
  const fifo = join(temporaryDirectory(), 'fifo');
  execFileSync('mkfifo', [fifo]);
  const hang = () =>
    fileCall(
      () => open(fifo),
      100,
      (late) => late.close(),
    );
  await Promise.allSettled(Array.from({ length: 64 }, hang));

  const calls = await Promise.allSettled([store.put('a', Buffer.from('x')), store.get('a'), listKeys(store)]);
  const otherWork = await readdir(root);
  closeSync(openSync(fifo, 'w'));
  const failure = { code: 'UNAVAILABLE', message: expect.stringContaining('did not answer') };
  for (const call of calls) expect(call).toMatchObject({ reason: failure });
  expect(otherWork).toEqual([]);
  // The write that was given up is not made late.
  expect(await listKeys(new DirectoryStore(root))).toEqual([]);
});
