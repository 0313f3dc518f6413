import { randomBytes } from 'node:crypto';
import { buffer, text } from 'node:stream/consumers';
import type { ObjectStore } from '#object-store';
import { eventually } from './eventually.js';

export async function listKeys(store: ObjectStore, prefix = ''): Promise<string[]> {
  const keys = [];
  for await (const { key } of store.list(prefix)) keys.push(key);
  return keys.sort();
}

/** What every kind of store must do. `emptyStore` is called once for each test. */
export function objectStoreContract(emptyStore: () => ObjectStore | Promise<ObjectStore>): void {
  let store: ObjectStore;
  beforeEach(async () => {
    store = await emptyStore();
  });
  const put = (key: string, content = key) => store.put(key, Buffer.from(content));

  it('returns what was put, whole or in pieces', async () => {
    const pieces = [randomBytes(20_000_000), Buffer.alloc(0), randomBytes(7)];
    async function* body() {
      yield* pieces;
    }
    await store.put('a/pieces', body());
    await put('a/empty', '');
    expect((await buffer(await store.get('a/pieces'))).equals(Buffer.concat(pieces))).toBe(true);
    expect(await text(await store.get('a/empty'))).toBe('');
    expect([await store.size('a/pieces'), await store.size('a/empty')]).toEqual([20_000_007, 0]);
  });

  it.each([
    [0, 1, '0'],
    [3, 6, '345'],
    [4, 4, ''],
    [8, 99, '89'],
    [20, 30, ''],
  ])('reads the range %d to %d', async (start, end, expected) => {
    await put('digits', '0123456789');
    expect(await text(await store.get('digits', { start, end }))).toBe(expected);
  });

  it.each(['absent', 'a', 'a/b/c'])('has no object %s', async (key) => {
    await put('a/b');
    expect(await store.size(key)).toBeUndefined();
    await expect(store.get(key)).rejects.toMatchObject({ code: 'NOT_FOUND', reason: 'OBJECT_NOT_FOUND' });
    await store.delete([key]);
    expect(await listKeys(store)).toEqual(['a/b']);
  });

  it('lists by prefix and deletes', async () => {
    for (const key of ['a/1', 'a/b/é *', 'ab/3']) await put(key);
    expect(await listKeys(store, 'a/')).toEqual(['a/1', 'a/b/é *']);
    expect(await listKeys(store, 'none/')).toEqual([]);
    await store.delete(await listKeys(store, 'a/'));
    const left = [];
    for await (const object of store.list('')) left.push(object);
    expect(left).toEqual([{ key: 'ab/3', size: 4 }]);
  });

  it.each([4, 20_000_000])(
    'passes on the error of a body after %d bytes, and keeps the earlier object',
    async (size) => {
      const failure = new Error('cut short');
      async function* body() {
        yield Buffer.alloc(size);
        throw failure;
      }
      await put('a/old', 'whole');
      await expect(store.put('a/old', body())).rejects.toBe(failure);
      await expect(store.put('a/new', body())).rejects.toBe(failure);
      expect(await text(await store.get('a/old'))).toBe('whole');
      expect(await listKeys(store)).toEqual(['a/old']);
    },
  );

  it('lists an unfinished write beside its key, unreadable, for a collector to delete', async () => {
    async function* body() {
      yield randomBytes(20_000_000);
      await eventually(async () => expect(await listKeys(store, 'a/b/')).toHaveLength(1));
      expect(await listKeys(store, 'b/')).toEqual([]);
      const unfinished = await listKeys(store, 'a/b/');
      for (const key of [...unfinished, 'a/b/c']) expect(await store.size(key)).toBeUndefined();
      await store.delete(unfinished);
    }
    await expect(store.put('a/b/c', body())).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(await listKeys(store)).toEqual([]);
  });

  it('shows every writer the same winner with ifAbsent', async () => {
    const seen = await Promise.all(
      ['1', '2', '3', '4', '5'].map(async (content) => {
        await store.put('a/once', Buffer.from(content), { ifAbsent: true });
        return text(await store.get('a/once'));
      }),
    );
    expect(new Set(seen).size).toBe(1);
    expect(await listKeys(store)).toEqual(['a/once']);
  });

  it('keeps the earlier object from a large write with ifAbsent', async () => {
    await put('a/once', 'first');
    await store.put('a/once', Buffer.alloc(20_000_000), { ifAbsent: true });
    expect(await text(await store.get('a/once'))).toBe('first');
    expect(await listKeys(store)).toEqual(['a/once']);
  });

  it('writes while the neighbours are deleted', async () => {
    await Promise.all(
      ['1', '2', '3'].map(async (name) => {
        for (let round = 0; round < 20; round++) {
          await put(`a/b/${name}`);
          expect(await listKeys(store)).toContain(`a/b/${name}`);
          await store.delete([`a/b/${name}`]);
        }
      }),
    );
  });

  it.each(['', '/a', 'a//b', '../a', 'a/../../b', 'a/.', 'a\0b', 'x'.repeat(256)])(
    'refuses the key %j',
    async (key) => {
      const calls = [
        put(key),
        store.get(key),
        store.size(key),
        store.delete([key]),
        listKeys(store, `${key}/`),
      ];
      const errors = await Promise.all(calls.map((call) => call.catch((error) => error.code)));
      expect(errors).toEqual(calls.map(() => 'INVALID_ARGUMENT'));
    },
  );
}
