import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import type { ObjectStore } from './object-store.js';

/** Writes, reads and deletes one small object. Fails with the store's own error. */
export async function probeStore(store: ObjectStore): Promise<void> {
  const key = `probes/${randomBytes(8).toString('hex')}`;
  await store.put(key, Buffer.from(key));
  try {
    await buffer(await store.get(key));
  } finally {
    await store.delete([key]);
  }
}
