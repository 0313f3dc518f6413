import type { Readable } from 'node:stream';
import { paginateListObjectsV2, S3, type S3ServiceException } from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import type { ByteRange, StoredObject } from './object-store.js';
import type { S3Location } from './s3-location.js';

export type UnfinishedUpload = { key: string; id: string };

/** S3 allows 10,000 parts, so an object may reach 78 GiB. */
const partBytes = 8 * 1024 * 1024;
const partsAtOnce = 3;

const statusOf = (error: unknown): number | undefined =>
  (error as S3ServiceException).$metadata?.httpStatusCode;

/** Makes one of S3's refusals an answer of undefined. */
const unless =
  (expected: string) =>
  (error: Error): undefined => {
    if (error.name !== expected) throw error;
  };

/** The SDK would try a silent server again, and so multiply the wait. A reset has the same name, and a code. */
const endOnSilence =
  (timeoutMs: number) =>
  (error: NodeJS.ErrnoException): never => {
    const isSilence = error.name === 'TimeoutError' && !error.code && error.message.includes('inactivity');
    throw isSilence ? new Error(`it did not answer within ${timeoutMs / 1000} s`) : error;
  };

/** The requests to S3, with keys that are relative to the location's prefix. Failures are the SDK's own. */
export class S3Bucket {
  private readonly client: S3;

  constructor(
    private readonly location: S3Location,
    private readonly pageSize = 1000,
  ) {
    // Its notice that later SDKs need a later Node would land, as plain text, among the JSON lines of a log.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    const { region, endpoint, credentials, timeoutMs } = location;
    this.client = new S3({
      region,
      endpoint,
      credentials,
      forcePathStyle: endpoint !== undefined,
      // The mode "auto", which the environment could choose, asks a metadata address.
      defaultsMode: 'standard',
      maxAttempts: 4,
      requestHandler: {
        connectionTimeout: Math.min(5000, timeoutMs),
        socketTimeout: timeoutMs,
        httpAgent: { maxSockets: 256 },
        httpsAgent: { maxSockets: 256 },
      },
      // Many servers lack the newer checksums. The signature covers each request's body.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
    });
    this.client.middlewareStack.add((send) => (request) => send(request).catch(endOnSilence(timeoutMs)), {
      step: 'deserialize',
    });
  }

  async write(key: string, body: Readable, ifAbsent = false): Promise<void> {
    const upload = new Upload({
      client: this.client,
      params: { ...this.address(key), Body: body, ...(ifAbsent && { IfNoneMatch: '*' }) },
      partSize: partBytes,
      queueSize: partsAtOnce,
    });
    try {
      await upload.done();
    } catch (error) {
      // 412: the object was there first. 409: another writer is at it, and may have succeeded.
      const lostRace = ifAbsent && [409, 412].includes(statusOf(error) ?? 0);
      if (!lostRace || (await this.size(key)) === undefined) throw error;
    }
  }

  async read(key: string, range?: ByteRange): Promise<Readable | 'absent' | 'past the end'> {
    const request = { ...this.address(key), Range: range && `bytes=${range.start}-${range.end - 1}` };
    try {
      return (await this.client.getObject(request)).Body as Readable;
    } catch (error) {
      if (statusOf(error) === 416) return 'past the end';
      return unless('NoSuchKey')(error as Error) ?? 'absent';
    }
  }

  async size(key: string): Promise<number | undefined> {
    return (await this.client.headObject(this.address(key)).catch(unless('NotFound')))?.ContentLength;
  }

  /** One at a time, since not every server takes the SDK's request for many. */
  async delete(key: string): Promise<void> {
    await this.client.deleteObject(this.address(key)).catch(unless('NoSuchKey'));
  }

  async *objects(prefix: string): AsyncGenerator<StoredObject> {
    const { Bucket, Key: Prefix } = this.address(prefix);
    for await (const page of paginateListObjectsV2(
      { client: this.client, pageSize: this.pageSize },
      { Bucket, Prefix },
    )) {
      for (const { Key = '', Size = 0 } of page.Contents ?? []) {
        // Consoles make such objects to show an empty folder.
        if (!Key.endsWith('/')) yield { key: this.relative(Key), size: Size };
      }
    }
  }

  /** Asks for those of the whole bucket, because MinIO finds none by a prefix. */
  async *unfinishedUploads(prefix: string): AsyncGenerator<UnfinishedUpload> {
    const { Bucket, Key: wanted } = this.address(prefix);
    for (let markers = {}; ; ) {
      const page = await this.client.listMultipartUploads({ Bucket, MaxUploads: this.pageSize, ...markers });
      for (const { Key = '', UploadId = '' } of page.Uploads ?? []) {
        if (Key.startsWith(wanted)) yield { key: this.relative(Key), id: UploadId };
      }
      if (!page.IsTruncated || !page.NextKeyMarker) return;
      markers = { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker };
    }
  }

  /** Undefined once the upload has ended. */
  async uploadedBytes({ key, id }: UnfinishedUpload): Promise<number | undefined> {
    // Not the SDK's paginator, which never ends on MinIO: that names a next marker on the last page too.
    for (let bytes = 0, marker: string | undefined; ; ) {
      const request = { ...this.address(key), UploadId: id, PartNumberMarker: marker };
      const page = await this.client.listParts(request).catch(unless('NoSuchUpload'));
      if (!page) return undefined;
      for (const { Size = 0 } of page.Parts ?? []) bytes += Size;
      marker = page.NextPartNumberMarker;
      if (!page.IsTruncated || !marker) return bytes;
    }
  }

  async abort({ key, id }: UnfinishedUpload): Promise<void> {
    await this.client
      .abortMultipartUpload({ ...this.address(key), UploadId: id })
      .catch(unless('NoSuchUpload'));
  }

  private address(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.location.bucket, Key: this.location.prefix + key };
  }

  private relative(fullKey: string): string {
    return fullKey.slice(this.location.prefix.length);
  }
}
