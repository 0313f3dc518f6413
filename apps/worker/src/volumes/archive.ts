import { chmod, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { identityOf, present } from '#domain';
import { copyTree, moveOrCopyTree } from '#file-trees';
import { Bus } from '#messaging';
import { requireClaim } from '#object-store';
import { type PlacedVolume, SavedStateSchema, type SaveVolumeRequest, VolumeKeyService } from '#protocol';
import { SnapshotStores } from '#service-host';
import { type Keyring, writeSnapshot } from '#snapshots';
import { DiskSpace } from '../storage/disk-space.js';
import { Runtimes } from '../storage/runtimes.js';
import { type Provenance, thisCpu } from '../storage/saved-state.js';
import { SnapshotCache } from '../storage/snapshot-cache.js';
import { notFetched } from '../storage/snapshot-keys.js';
import type { Saved } from './driver.js';
import { dataTree } from './shelf.js';

/** Volumes' content in the stores. Each is a snapshot with one tree, and is cached like any other. */
@Injectable()
export class Archive {
  constructor(
    private readonly stores: SnapshotStores,
    private readonly cache: SnapshotCache,
    private readonly runtimes: Runtimes,
    private readonly disk: DiskSpace,
    private readonly bus: Bus,
  ) {}

  /** Makes the directory, empty if the volume has no content. */
  async fetch(placed: PlacedVolume, data: string, signal: AbortSignal): Promise<void> {
    const snapshot = placed.content?.snapshot;
    if (!snapshot) {
      await this.disk.makeRoom(0);
      await mkdir(data);
      // For whichever user the containers run as.
      return chmod(data, 0o777);
    }
    const { id: snapshotId, store, keyIds } = snapshot;
    const reader = {
      actor: identityOf({ metadata: placed.volume }),
      epoch: 0,
      signal,
      fetchKeys: () => this.keysFor(placed, '', signal),
    };
    await this.cache.use(
      create(SavedStateSchema, { snapshotId, store, keyIds }),
      'volumes',
      reader,
      async (state) => {
        // A volume never goes back to what it held, so it takes the files of its own snapshot away.
        const surrendered = state.surrenderVolumes?.();
        const source = join(surrendered ?? state.directory, dataTree);
        await (surrendered ? moveOrCopyTree : copyTree)(source, data, signal, this.disk.meter());
      },
    );
  }

  async write(request: SaveVolumeRequest, data: string, signal: AbortSignal): Promise<Saved> {
    const placed = present(request.volume);
    const store = this.stores.nameFor(request.storageLocation);
    // What is written to the directory under a mount is out of sight once the mount is back.
    await requireClaim(this.stores.named(store));
    const { keyId, objects, bytes, writtenBytes, unpackedBytes } = await writeSnapshot(
      this.stores.named(store),
      {
        id: request.snapshotId,
        parent: placed.content?.snapshot?.id,
        keys: await this.keysFor(placed, request.snapshotId, signal),
        trees: { [dataTree]: data },
        origin: {
          ...this.provenance,
          owner: identityOf({ metadata: placed.volume }),
          scope: 'data',
          cpu: thisCpu,
        },
        signal,
      },
    );
    const sizes = {
      bytes: BigInt(bytes),
      writtenBytes: BigInt(writtenBytes),
      usedBytes: BigInt(unpackedBytes),
    };
    return { objects, store, keyId, ...sizes };
  }

  /** Takes over a directory that holds what was written for that request. */
  keepCopy({ snapshotId, volume }: SaveVolumeRequest, directory: string, bytes: number): void {
    const actor = identityOf({ metadata: volume?.volume });
    this.cache.adopt(snapshotId, { directory, provenance: this.provenance, actor }, bytes);
  }

  /** Every manifest names a runtime, though files need none. */
  private get provenance(): Provenance {
    return { ...this.runtimes.of('gvisor-default'), images: [] };
  }

  private async keysFor({ volume }: PlacedVolume, snapshotId: string, signal: AbortSignal): Promise<Keyring> {
    const call = this.bus.call(
      VolumeKeyService.method.getVolumeKeys,
      { volume, snapshotId },
      { signal, repeatable: true },
    );
    return (await call.catch(notFetched)).keys;
  }
}
