import { createHash, randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { TorporError } from '#errors';
import type { ObjectBody, ObjectStore } from './object-store.js';

const readBytes = 1024 * 1024;

export const digestPattern = /^sha256:[0-9a-f]{64}$/;

/** The HEX of `sha256:HEX`, which is safe to use as a file name. */
export function digestHex(digest: string): string {
  if (digestPattern.test(digest)) return digest.slice('sha256:'.length);
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_DIGEST',
    message: `${JSON.stringify(digest.slice(0, 100))} is not a digest: use "sha256:" and 64 lower-case hex digits.`,
  });
}

export const blobKey = (digest: string): string => `blobs/sha256/${digestHex(digest)}`;

/** One that it has is durable, so a writer need not write it again. */
export async function hasBlob(store: ObjectStore, digest: string): Promise<boolean> {
  if ((await store.size(blobKey(digest))) === undefined) return false;
  await store.settle?.(blobKey(digest));
  return true;
}

export async function fileDigest(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const piece of createReadStream(path, { highWaterMark: readBytes })) hash.update(piece);
  return `sha256:${hash.digest('hex')}`;
}

async function* verified(
  body: ObjectBody,
  digest: string,
  mismatch: (actual: string) => TorporError,
): AsyncGenerator<Uint8Array> {
  const hash = createHash('sha256');
  for await (const piece of body instanceof Uint8Array ? [body] : body) {
    hash.update(piece);
    yield piece;
  }
  const actual = `sha256:${hash.digest('hex')}`;
  if (actual !== digest) throw mismatch(actual);
}

export async function putBlob(store: ObjectStore, digest: string, body: ObjectBody): Promise<void> {
  const mismatch = (actual: string): TorporError =>
    new TorporError({
      code: 'INVALID_ARGUMENT',
      reason: 'DIGEST_MISMATCH',
      message: `The content sent as ${digest} has the digest ${actual}, so it was not stored. Send it again.`,
    });
  await store.put(blobKey(digest), verified(body, digest, mismatch));
}

/** A stream of the file would stay open if the store failed before reading it, and its own failure would go unheard. */
export async function putFileAsBlob(store: ObjectStore, digest: string, path: string): Promise<void> {
  const file = await open(path);
  await putBlob(store, digest, file.createReadStream({ highWaterMark: readBytes })).finally(() =>
    file.close(),
  );
}

/** Damage shows only after the last piece: trust nothing before that. */
export async function* readBlob(store: ObjectStore, digest: string): AsyncGenerator<Uint8Array> {
  const mismatch = (actual: string): TorporError =>
    new TorporError({
      code: 'DATA_LOSS',
      reason: 'BLOB_DAMAGED',
      message: `The blob ${digest} in the store is damaged: its digest is ${actual}. Store it again.`,
    });
  yield* verified(await store.get(blobKey(digest)), digest, mismatch);
}

/** `path` appears whole, verified and synced, or not at all. */
export async function fetchBlob(
  store: ObjectStore,
  digest: string,
  path: string,
  mode: number,
): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const partial = `${path}.partial-${randomBytes(8).toString('hex')}`;
  try {
    const file = await open(partial, 'wx', 0o600);
    try {
      await writeFile(file, readBlob(store, digest));
      await file.chmod(mode);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}
