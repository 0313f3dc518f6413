import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { createGzip, gunzip } from 'node:zlib';
import { z } from 'zod';
import { hasReason, TorporError } from '#errors';
import type { ObjectStore } from '#object-store';
import { hashOf } from './chunk-codec.js';
import { type Keyring, keyForObject, type SnapshotKey } from './cipher.js';
import { damaged, keyMissing, tooNew } from './failures.js';
import { cipher, decrypt, encrypt, nonceBytes } from './gcm.js';
import { checkEncoding, formatVersion, type Manifest, manifestKey } from './manifest.js';
import { formatBody, parseBody } from './manifest-body.js';

const format = 'torpor-snapshot';
const codec = 'gzip';
const maxBodyBytes = 2 ** 31;

const anyVersionSchema = z.looseObject({ format: z.literal(format), version: z.int().min(1) });
const headerSchema = z.object({
  id: z.string(),
  codec: z.string(),
  cipher: z.string(),
  keyId: z.string(),
  /** Of a plain body. */
  hash: z.string().optional(),
});

/** A plain header line, a nonce, and the encrypted body, whose tag covers the header too. */
export function sealManifest(key: SnapshotKey, body: Buffer[], version = formatVersion): Buffer {
  const fields = { format, version, id: key.snapshotId, codec, cipher, keyId: key.keyId };
  const header = Buffer.from(`${JSON.stringify(fields)}\n`);
  const nonce = randomBytes(nonceBytes);
  return Buffer.concat([header, nonce, ...encrypt(key, nonce, header, body)]);
}

export async function encodeManifest(manifest: Manifest, key: SnapshotKey): Promise<Buffer> {
  const body: Buffer[] = [];
  await pipeline(formatBody(manifest), createGzip({ level: 1, chunkSize: 64 * 1024 }), async (pieces) => {
    for await (const piece of pieces) body.push(piece);
  });
  return sealManifest(key, body);
}

/** Whether it must be encrypted is for `keys` to say, and never for the object, which may be forged. */
export async function decodeManifest(id: string, stored: Buffer, keys: Keyring): Promise<Manifest> {
  const object = manifestKey(id);
  const key = keyForObject(keys, object);
  try {
    const headerLine = stored.subarray(0, stored.indexOf('\n') + 1);
    const rest = stored.subarray(headerLine.length);
    const body = key
      ? decrypt(key, rest.subarray(0, nonceBytes), headerLine, rest.subarray(nonceBytes))
      : rest;
    if (!body) throw new Error('it is not as it was encrypted');
    const fields = anyVersionSchema.parse(JSON.parse(headerLine.toString()));
    if (fields.version > formatVersion) throw tooNew(object, `version ${fields.version} of the format`);
    const header = headerSchema.parse(fields);
    checkEncoding(object, header, codec);
    if (!key && header.cipher === cipher) throw keyMissing(object, header.keyId);
    if (header.id !== id || (!key && header.hash !== hashOf(body)))
      throw new Error('it does not match its header');
    const options = { chunkSize: 256 * 1024, maxOutputLength: maxBodyBytes };
    return await parseBody(id, await promisify(gunzip)(body, options));
  } catch (error) {
    throw error instanceof TorporError ? error : damaged(`manifest "${object}"`, 'is damaged', error);
  }
}

/** Undefined when the snapshot was never finished. */
export async function fetchManifest(store: ObjectStore, id: string): Promise<Buffer | undefined> {
  try {
    return await buffer(await store.get(manifestKey(id)));
  } catch (error) {
    if (hasReason(error, 'OBJECT_NOT_FOUND')) return undefined;
    throw error;
  }
}

export async function requireManifest(store: ObjectStore, id: string): Promise<Buffer> {
  const stored = await fetchManifest(store, id);
  if (!stored) throw damaged(`manifest "${manifestKey(id)}"`, 'is missing');
  return stored;
}

export const readManifest = async (store: ObjectStore, id: string, keys: Keyring): Promise<Manifest> =>
  decodeManifest(id, await requireManifest(store, id), keys);
