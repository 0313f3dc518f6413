import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable } from '@nestjs/common';
import { SingleFlight } from '#concurrency';
import { isSystemError, messageOf, TorporError } from '#errors';
import type { Reply } from '#messaging';
import { blobKey } from '#object-store';
import { type AgentService, SnapshotContentScope, type UploadRequest } from '#protocol';
import { SnapshotStores } from '#service-host';
import { hostCpu, writeSnapshot } from '#snapshots';
import { type Capture, Captures } from './captures.js';
import { Runtimes } from './runtimes.js';
import { checkpointTree, volumesTree, volumeTree } from './saved-state.js';

type Uploaded = Reply<typeof AgentService.method.upload>;

/** Turns captures into snapshots in the store. */
@Injectable()
export class Uploader {
  private readonly uploads = new SingleFlight<Uploaded>();

  constructor(
    private readonly stores: SnapshotStores,
    private readonly captures: Captures,
    private readonly runtimes: Runtimes,
  ) {}

  async upload(request: UploadRequest): Promise<Uploaded> {
    if (!this.captures.has(request.captureId)) {
      return {
        crash: { reason: 'CAPTURE_MISSING', message: "Its saved state is no longer on its worker's disk." },
      };
    }
    return this.uploads.run(request.snapshotId, () =>
      this.captures.use(request.captureId, (capture) => this.write(capture, request)).catch(notStored),
    );
  }

  private async write(
    capture: Capture,
    { snapshotId, parentId, scope, storageLocation }: UploadRequest,
  ): Promise<Uploaded> {
    const { actor, directory, provenance } = capture;
    const full = scope === SnapshotContentScope.FULL;
    const names = [...(full ? [checkpointTree] : []), ...(await volumesIn(directory)).map(volumeTree)];
    const store = this.stores.nameFor(storageLocation);
    if (full) await this.runtimes.publish([provenance.runsc.digest, provenance.relay.digest]);
    const { objects, bytes, writtenBytes, unpackedBytes } = await writeSnapshot(this.stores.named(store), {
      id: snapshotId,
      parent: parentId || undefined,
      trees: Object.fromEntries(names.map((name) => [name, join(directory, name)])),
      origin: { ...provenance, owner: actor, scope: full ? 'full' : 'data', cpu: hostCpu() },
      signal: capture.discarded.signal,
    });
    capture.upload = { snapshotId, bytes: unpackedBytes };
    const blobs = full ? [...provenance.images, provenance.runsc.digest, provenance.relay.digest] : [];
    return {
      objects: [...objects, ...blobs.map(blobKey)],
      bytes: BigInt(bytes),
      writtenBytes: BigInt(writtenBytes),
      store,
    };
  }
}

const volumesIn = (directory: string): Promise<string[]> =>
  readdir(join(directory, volumesTree)).catch((error: unknown) => {
    if (isSystemError(error, 'ENOENT')) return [];
    throw error;
  });

function notStored(cause: unknown): never {
  const message = `The snapshot could not be stored: ${messageOf(cause)}`;
  throw new TorporError({ code: 'UNAVAILABLE', reason: 'UPLOAD_FAILED', message, cause });
}
