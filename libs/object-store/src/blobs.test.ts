import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { listKeys, temporaryDirectory } from '#test-harness';
import { blobKey, DirectoryStore, fetchBlob, fileDigest, hasBlob, putBlob, putFileAsBlob } from './index.js';

const abc = 'sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad';

it('stores a blob and fetches it with a mode', async () => {
  const store = new DirectoryStore(temporaryDirectory());
  expect(await hasBlob(store, abc)).toBe(false);
  await putBlob(store, abc, Buffer.from('abc'));
  expect(await hasBlob(store, abc)).toBe(true);
  const path = join(temporaryDirectory(), 'bin', 'program');
  await fetchBlob(store, abc, path, 0o755);
  expect(await fileDigest(path)).toBe(abc);
  expect(statSync(path).mode & 0o777).toBe(0o755);
});

it('stores nothing under the wrong digest', async () => {
  const store = new DirectoryStore(temporaryDirectory());
  await expect(putBlob(store, abc, Buffer.from('abd'))).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  expect(await listKeys(store)).toEqual([]);
});

it('stores a file, and keeps it open neither after that nor after a failure of the store', async () => {
  const file = join(temporaryDirectory(), 'file');
  const store = new DirectoryStore(temporaryDirectory());
  await expect(putFileAsBlob(store, abc, file)).rejects.toMatchObject({ code: 'ENOENT' });
  writeFileSync(file, 'abc');
  await putFileAsBlob(store, abc, file);
  expect(await hasBlob(store, abc)).toBe(true);
  await expect(putFileAsBlob(new DirectoryStore(file), abc, file)).rejects.toMatchObject({
    code: 'UNAVAILABLE',
  });
  const inodeOf = (path: string) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return `${stats?.dev}:${stats?.ino}`;
  };
  expect(readdirSync('/proc/self/fd').map((fd) => inodeOf(`/proc/self/fd/${fd}`))).not.toContain(
    inodeOf(file),
  );
});

it('fetches nothing of a missing or damaged blob', async () => {
  const store = new DirectoryStore(temporaryDirectory());
  const target = temporaryDirectory();
  const fetch = () => fetchBlob(store, abc, join(target, 'program'), 0o755);
  await expect(fetch()).rejects.toMatchObject({ reason: 'OBJECT_NOT_FOUND' });
  await store.put(blobKey(abc), Buffer.from('abd'));
  await expect(fetch()).rejects.toMatchObject({ code: 'DATA_LOSS' });
  expect(readdirSync(target)).toEqual([]);
});

it.each(['', 'sha256:../x', abc.toUpperCase(), `${abc}\n`])('refuses the digest %j', (digest) => {
  expect(() => blobKey(digest)).toThrow(/is not a digest/);
});
