import { createHash } from 'node:crypto';
import { PassThrough, Readable } from 'node:stream';
import pLimit from 'p-limit';
import { TorporError } from '#errors';
import { checkKey, checkPrefix, checkWritableKey, isPartial, objectNotFound, partialPrefix } from './keys.js';
import type { ByteRange, ObjectBody, ObjectStore, PutOptions, StoredObject } from './object-store.js';
import type { S3Bucket, UnfinishedUpload } from './s3-bucket.js';
import type { S3Location } from './s3-location.js';

const deletesAtOnce = 16;

/** The key under which an unfinished upload is listed: beside its object, as in a directory store. */
function partialKeyOf({ key, id }: UnfinishedUpload): string {
  const name = createHash('sha256').update(`${key}\0${id}`).digest('hex').slice(0, 32);
  return key.slice(0, key.lastIndexOf('/') + 1) + partialPrefix + name;
}

/** Objects in a bucket of Amazon S3, or of a server that speaks its protocol. */
export class S3Store implements ObjectStore {
  private opened?: Promise<S3Bucket>;

  constructor(private readonly location: S3Location) {}

  async put(key: string, body: ObjectBody, { ifAbsent }: PutOptions = {}): Promise<void> {
    checkWritableKey(key);
    let bodyFailure: { error: unknown } | undefined;
    async function* pieces(): AsyncGenerator<Uint8Array> {
      try {
        yield* body instanceof Uint8Array ? [body] : body;
      } catch (error) {
        // A failed upload destroys the stream, which also ends up here.
        if (!stream.destroyed) bodyFailure = { error };
        throw error;
      }
    }
    const stream: Readable = Readable.from(pieces(), { objectMode: false });
    try {
      await this.explained(`write "${key}"`, (bucket) => bucket.write(key, stream, ifAbsent));
    } catch (error) {
      throw bodyFailure ? bodyFailure.error : error;
    } finally {
      stream.destroy();
    }
  }

  async get(key: string, range?: ByteRange): Promise<Readable> {
    checkKey(key);
    if (range && range.end <= range.start) {
      if ((await this.size(key)) === undefined) throw objectNotFound(key);
      return Readable.from([]);
    }
    const action = `read "${key}"`;
    const body = await this.explained(action, (bucket) => bucket.read(key, range));
    if (body === 'absent') throw objectNotFound(key);
    if (body === 'past the end') return Readable.from([]);
    // A reader that begins after a failure still gets it from the stream.
    const content = new PassThrough().on('error', () => {}).on('close', () => body.destroy());
    return body.on('error', (cause) => content.destroy(this.failure(action, cause))).pipe(content);
  }

  async size(key: string): Promise<number | undefined> {
    checkKey(key);
    return this.explained(`read "${key}"`, (bucket) => bucket.size(key));
  }

  async *list(prefix: string): AsyncIterable<StoredObject> {
    checkPrefix(prefix);
    try {
      const bucket = await this.bucket();
      // Uploads first, so that one that ends meanwhile is found among the objects.
      for await (const upload of bucket.unfinishedUploads(prefix)) {
        const size = await bucket.uploadedBytes(upload);
        if (size !== undefined) yield { key: partialKeyOf(upload), size };
      }
      yield* bucket.objects(prefix);
    } catch (cause) {
      throw this.failure(`list "${prefix}"`, cause);
    }
  }

  async delete(keys: readonly string[]): Promise<void> {
    keys.forEach(checkKey);
    const limit = pLimit(deletesAtOnce);
    const deleteOne = (key: string): Promise<void> =>
      this.explained(`delete "${key}"`, (bucket) => bucket.delete(key));
    await Promise.all(keys.map((key) => limit(deleteOne, key))).finally(limit.clearQueue);

    const partials = new Set(keys.filter(isPartial));
    if (partials.size === 0) return;
    await this.explained('delete an unfinished upload', async (bucket) => {
      for await (const upload of bucket.unfinishedUploads('')) {
        if (partials.has(partialKeyOf(upload))) await bucket.abort(upload);
      }
    });
  }

  /** The AWS SDK is large, so it is loaded at the first request. */
  private bucket(): Promise<S3Bucket> {
    this.opened ??= import('./s3-bucket.js').then(({ S3Bucket }) => new S3Bucket(this.location));
    return this.opened;
  }

  private async explained<T>(action: string, step: (bucket: S3Bucket) => Promise<T>): Promise<T> {
    try {
      return await step(await this.bucket());
    } catch (cause) {
      throw this.failure(action, cause);
    }
  }

  private failure(action: string, cause: unknown): TorporError {
    const { bucket, prefix, endpoint } = this.location;
    const { name, message, code } = cause as NodeJS.ErrnoException;
    const why = [name === 'Error' ? '' : name, message || code].filter(Boolean).join(': ').replace(/\.$/, '');
    // Without a `cause`: the SDK's errors carry the access key and parts of the signed request into a log.
    return new TorporError({
      code: 'UNAVAILABLE',
      reason: 'STORE_UNAVAILABLE',
      message:
        `Cannot ${action} in the store s3://${bucket}/${prefix}${endpoint ? ` at ${endpoint}` : ''}: ${why}. ` +
        'Check the server, the bucket and the credentials.',
    });
  }
}
