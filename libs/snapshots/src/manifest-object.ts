import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { createGzip, gunzip } from 'node:zlib';
import { z } from 'zod';
import { hasReason, TorporError } from '#errors';
import type { ObjectStore } from '#object-store';
import { hashOf } from './chunk-codec.js';
import { damaged, tooNew } from './failures.js';
import { checkEncoding, type Encoding, formatVersion, type Manifest, manifestKey } from './manifest.js';
import { formatBody, parseBody } from './manifest-body.js';

const format = 'torpor-snapshot';
const encoding: Encoding = { codec: 'gzip', cipher: 'none', keyId: '' };
const maxBodyBytes = 2 ** 31;

const anyVersionSchema = z.looseObject({ format: z.literal(format), version: z.int().min(1) });
const headerSchema = z.object({
  id: z.string(),
  codec: z.string(),
  cipher: z.string(),
  keyId: z.string(),
  hash: z.string(),
});

/** A plain header line, then the encoded body. */
export async function encodeManifest(manifest: Manifest): Promise<Buffer> {
  const hash = createHash('sha256');
  const body: Buffer[] = [];
  await pipeline(formatBody(manifest), createGzip({ level: 1, chunkSize: 64 * 1024 }), async (pieces) => {
    for await (const piece of pieces) {
      hash.update(piece);
      body.push(piece);
    }
  });
  const header = {
    format,
    version: formatVersion,
    id: manifest.id,
    ...encoding,
    hash: hash.digest('base64url'),
  };
  return Buffer.concat([Buffer.from(`${JSON.stringify(header)}\n`), ...body]);
}

export async function decodeManifest(id: string, stored: Buffer): Promise<Manifest> {
  const key = manifestKey(id);
  try {
    const bodyStart = stored.indexOf('\n') + 1;
    const fields = anyVersionSchema.parse(JSON.parse(stored.toString('utf8', 0, bodyStart)));
    if (fields.version > formatVersion) throw tooNew(key, `version ${fields.version} of the format`);
    const header = headerSchema.parse(fields);
    checkEncoding(key, header, encoding);
    const body = stored.subarray(bodyStart);
    if (header.id !== id || header.hash !== (await hashOf(body)))
      throw new Error('it does not match its header');
    const options = { chunkSize: 256 * 1024, maxOutputLength: maxBodyBytes };
    return await parseBody(id, await promisify(gunzip)(body, options));
  } catch (error) {
    throw error instanceof TorporError ? error : damaged(`manifest "${key}"`, 'is damaged', error);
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

export const readManifest = async (store: ObjectStore, id: string): Promise<Manifest> =>
  decodeManifest(id, await requireManifest(store, id));
