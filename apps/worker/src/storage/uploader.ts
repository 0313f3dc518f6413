import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable } from '@nestjs/common';
import { SingleFlight } from '#concurrency';
import { formatRef } from '#domain';
import { messageOf, TorporError } from '#errors';
import type { Reply } from '#messaging';
import { blobKey, requireClaim } from '#object-store';
import { type AgentService, SnapshotContentScope, type UploadRequest } from '#protocol';
import { SnapshotStores } from '#service-host';
import { writeSnapshot } from '#snapshots';
import { loggerFor } from '#telemetry';
import { type Capture, Captures } from './captures.js';
import { Runtimes } from './runtimes.js';
import { checkpointTree, digestsOf, thisCpu, volumeTreesIn } from './saved-state.js';
import { SnapshotKeys } from './snapshot-keys.js';

type Uploaded = Reply<typeof AgentService.method.upload>;

const log = loggerFor('worker');

/** Turns captures into snapshots in the store. */
@Injectable()
export class Uploader {
  private readonly uploads = new SingleFlight<Uploaded>();
  private readonly reported = new WeakSet<Capture>();

  constructor(
    private readonly stores: SnapshotStores,
    private readonly captures: Captures,
    private readonly runtimes: Runtimes,
    private readonly keys: SnapshotKeys,
  ) {}

  async upload(request: UploadRequest): Promise<Uploaded> {
    if (!this.captures.has(request.captureId)) {
      return {
        crash: { reason: 'CAPTURE_MISSING', message: "Its saved state is no longer on its worker's disk." },
      };
    }
    return this.uploads.run(request.snapshotId, () =>
      this.captures
        .use(request.captureId, (capture) =>
          this.write(capture, request).catch((error: unknown) => {
            this.reportOnce(capture, error);
            throw error;
          }),
        )
        .catch(notStored),
    );
  }

  private reportOnce(capture: Capture, error: unknown): void {
    if (this.reported.has(capture) || capture.discarded.signal.aborted) return;
    this.reported.add(capture);
    const { actor } = capture;
    log.warn({ actor }, `The actor ${formatRef(actor)} could not be stored yet: ${messageOf(error)}`);
  }

  private async write(
    capture: Capture,
    { snapshotId, parentId, scope, storageLocation }: UploadRequest,
  ): Promise<Uploaded> {
    const { actor, directory, provenance, survey } = capture;
    capture.survey = undefined;
    const full = scope === SnapshotContentScope.FULL;
    const names = [...(full ? [checkpointTree] : []), ...(await volumeTreesIn(directory))];
    const store = this.stores.nameFor(storageLocation);
    // What is written to the directory under a mount is out of sight once the mount is back.
    await requireClaim(this.stores.named(store));
    if (full) await this.runtimes.publish([provenance.runsc.digest, provenance.relay.digest]);
    const keys = await this.keys.forUpload(actor, snapshotId, capture.discarded.signal);
    const { keyId, objects, bytes, writtenBytes, unpackedBytes } = await writeSnapshot(
      this.stores.named(store),
      {
        id: snapshotId,
        parent: parentId || undefined,
        keys,
        survey,
        trees: Object.fromEntries(names.map((name) => [name, join(directory, name)])),
        origin: {
          ...provenance,
          owner: actor,
          scope: full ? 'full' : 'data',
          cpu: provenance.cpu ?? thisCpu,
        },
        signal: capture.discarded.signal,
      },
    );
    capture.upload = { snapshotId, bytes: unpackedBytes };
    const blobs = full ? digestsOf(provenance) : [];
    return {
      objects: [...objects, ...blobs.map(blobKey)],
      bytes: BigInt(bytes),
      writtenBytes: BigInt(writtenBytes),
      memoryBytes: full ? await memoryBytesIn(directory) : 0n,
      store,
      keyId,
    };
  }
}

/** runsc writes the pages that are in use to this file. The figure is for show, so no upload fails for it. */
const memoryBytesIn = (capture: string): Promise<bigint> =>
  stat(join(capture, checkpointTree, 'pages.img')).then(
    ({ size }) => BigInt(size),
    () => 0n,
  );

function notStored(cause: unknown): never {
  const message = `The snapshot could not be stored: ${messageOf(cause)}`;
  throw new TorporError({ code: 'UNAVAILABLE', reason: 'UPLOAD_FAILED', message, cause });
}
