import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { unlessAborted } from '#concurrency';
import type { Identity } from '#domain';
import { hasCode, messageOf } from '#errors';
import { removeTree } from '#file-trees';
import { type ObjectStore, requireClaim } from '#object-store';
import type { SavedState } from '#protocol';
import { SnapshotStores } from '#service-host';
import {
  type Keyring,
  manifestKey,
  readManifest,
  requireKeys,
  restoreSnapshot,
  unpackedBytes,
} from '#snapshots';
import { loggerFor, traced } from '#telemetry';
import { WorkerConfig } from '../worker-config.js';
import { DiskSpace, type Evictable } from './disk-space.js';
import { checkCpu, checkpointTree, isVolumeTree, type LocalState, type Provenance } from './saved-state.js';
import { type Fill, type Half, SnapshotCopy } from './snapshot-copy.js';
import { SnapshotKeys, type Start } from './snapshot-keys.js';

const log = loggerFor('worker');
const copyLimit = 4096;

/** A copy that is made for memory is whole. One for the durable directories has only those. */
const keyOf = (snapshotId: string, half: Half): string => `${half} ${snapshotId}`;

/** Snapshots unpacked on this disk, ready to restore. The store has them all, so any can be dropped. */
@Injectable()
export class SnapshotCache implements OnModuleInit {
  private readonly copies = new Map<string, SnapshotCopy>();
  private readonly leftovers: string[];

  constructor(
    private readonly stores: SnapshotStores,
    private readonly keys: SnapshotKeys,
    private readonly disk: DiskSpace,
    private readonly config: WorkerConfig,
  ) {
    // Listed here, since captures may be moved in while the hooks of the start still run.
    mkdirSync(config.path('cache'), { recursive: true });
    this.leftovers = readdirSync(config.path('cache'));
  }

  async onModuleInit(): Promise<void> {
    for (const name of this.leftovers.splice(0)) await removeTree(this.config.path('cache', name));
  }

  has(snapshotId: string): boolean {
    return this.copies.has(keyOf(snapshotId, 'memory')) || this.copies.has(keyOf(snapshotId, 'volumes'));
  }

  /** The snapshot stays on the disk until `use` ends, even if it is larger than the cache. */
  async use(
    saved: SavedState,
    half: Half,
    start: Start,
    use: (state: LocalState) => Promise<void>,
  ): Promise<void> {
    const { signal } = start;
    for (const key of new Set([keyOf(saved.snapshotId, 'memory'), keyOf(saved.snapshotId, half)])) {
      const copy = this.copies.get(key);
      if (!copy) continue;
      const served = await this.holding(copy, half, async () => {
        // Another start's download may fail in the half that this one can do without.
        const checking = copy.isIntact(half).catch((error: unknown) => {
          if (hasCode(error, 'UNAVAILABLE')) throw error;
          return false;
        });
        const isIntact = await unlessAborted(checking, signal);
        if (isIntact) await use(this.stateOf(copy, await copy.ready, start));
        else if (this.copies.get(key) === copy) this.copies.delete(key);
        return isIntact;
      });
      if (served) return;
    }
    const key = keyOf(saved.snapshotId, half);
    // Before the download, which other starts may share, and which must not fail for this one's sake.
    const keys = await this.keys.forStart(start, saved);
    const copy = this.copies.get(key) ?? this.startDownload(saved, half, keys);
    await this.holding(copy, half, async () =>
      use(this.stateOf(copy, await unlessAborted(copy.ready, signal), start)),
    );
  }

  /** Takes over a directory that holds the same as a snapshot. */
  adopt(id: string, { directory, provenance, actor }: LocalState & { actor: Identity }, bytes: number): void {
    void this.forget([id]);
    const copy = this.add(id, 'memory', async (fresh) => {
      await rename(directory, fresh.directory);
      return provenance;
    });
    copy.bytes = bytes;
    copy.owner = actor.uid;
    // Not at once: the caller may be about to use it.
    setImmediate(() => this.trim());
  }

  async forget(ids: string[]): Promise<void> {
    const keys = ids.flatMap((id) => [keyOf(id, 'memory'), keyOf(id, 'volumes')]);
    await Promise.all(keys.map((key) => this.drop(key)));
  }

  /** Forgets the snapshots that no store has. */
  async forgetDeleted(signal: AbortSignal): Promise<void> {
    for (const id of new Set([...this.copies.values()].map(({ snapshotId }) => snapshotId))) {
      signal.throwIfAborted();
      if (await lackedByAll(this.stores.all(), manifestKey(id))) await this.forget([id]);
    }
  }

  evictables(): Evictable[] {
    return [...this.copies]
      .filter(([, { users }]) => users === 0)
      .map(([key, { lastUsed }]) => ({ lastUsed, evict: () => this.drop(key) }));
  }

  /** An actor may take the files of its own snapshot, unless another start reads them. The copy then leaves the cache. */
  private stateOf(copy: SnapshotCopy, provenance: Provenance, { actor }: Start): LocalState {
    let isSurrendered = false;
    return {
      provenance,
      get directory(): string {
        if (isSurrendered) throw new Error('The durable directories have left this copy of the snapshot.');
        return copy.directory;
      },
      surrenderVolumes: () => {
        if (isSurrendered || copy.owner !== actor.uid || copy.volumeUsers !== 1) return undefined;
        isSurrendered = true;
        for (const [key, each] of this.copies) if (each === copy) this.copies.delete(key);
        return copy.directory;
      },
    };
  }

  private async holding<Result>(
    copy: SnapshotCopy,
    half: Half,
    work: () => Promise<Result>,
  ): Promise<Result> {
    const volumeUsers = Number(half === 'volumes');
    copy.users++;
    copy.volumeUsers += volumeUsers;
    try {
      return await work();
    } finally {
      copy.users--;
      copy.volumeUsers -= volumeUsers;
      copy.lastUsed = performance.now();
      if (![...this.copies.values()].includes(copy)) void this.remove(copy);
      this.trim();
    }
  }

  private add(id: string, half: Half, fill: Fill): SnapshotCopy {
    const key = keyOf(id, half);
    const copy = new SnapshotCopy(id, this.config.path('cache', randomUUID()), fill);
    this.copies.set(key, copy);
    copy.ready.catch(() => {
      if (this.copies.get(key) === copy) void this.drop(key);
    });
    return copy;
  }

  private startDownload(saved: SavedState, half: Half, keys: Keyring): SnapshotCopy {
    requireKeys(saved.keyIds, keys);
    return this.add(saved.snapshotId, half, (copy, signal) =>
      traced('download', async () => {
        const store = this.stores.named(saved.store);
        return this.download(store, copy, half, keys, signal).catch(async (error: unknown) => {
          if (hasCode(error, 'DATA_LOSS')) await requireClaim(store);
          throw error;
        });
      }),
    );
  }

  private async download(
    store: ObjectStore,
    copy: SnapshotCopy,
    half: Half,
    keys: Keyring,
    signal: AbortSignal,
  ): Promise<Provenance> {
    const manifest = await readManifest(store, copy.snapshotId, keys);
    if (half === 'memory') checkCpu(manifest.origin, this.config.name);
    const names = manifest.treeNames.filter(
      (name) => isVolumeTree(name) || (half === 'memory' && name === checkpointTree),
    );
    const bytes = unpackedBytes(manifest, names);
    // An eviction of this very copy waits for the download to end.
    await unlessAborted(this.disk.makeRoom(bytes), signal);
    const targets = names.map((name) => [name, join(copy.directory, name)]);
    await restoreSnapshot(store, manifest, keys, Object.fromEntries(targets), signal);
    copy.bytes = bytes;
    copy.owner = manifest.origin.owner.uid;
    return manifest.origin;
  }

  private trim(): void {
    let bytes = 0;
    for (const copy of this.copies.values()) bytes += copy.bytes;
    const fits = (): boolean => bytes <= this.config.cacheBytes && this.copies.size <= copyLimit;
    if (fits()) return;
    for (const [key, copy] of [...this.copies].sort(
      ([, left], [, right]) => left.lastUsed - right.lastUsed,
    )) {
      if (fits()) return;
      if (copy.users > 0) continue;
      bytes -= copy.bytes;
      void this.drop(key);
    }
  }

  private async drop(key: string): Promise<void> {
    const copy = this.copies.get(key);
    this.copies.delete(key);
    if (copy) await this.remove(copy);
  }

  /** A copy that is in use is removed by its last user. */
  private async remove(copy: SnapshotCopy): Promise<void> {
    if (copy.users > 0) return;
    await copy
      .remove()
      .catch((err: unknown) =>
        log.warn({ err }, `A cached snapshot could not be removed: ${messageOf(err)}`),
      );
  }
}

async function lackedByAll(stores: ObjectStore[], key: string): Promise<boolean> {
  for (const store of stores) if ((await store.size(key)) !== undefined) return false;
  for (const store of stores) await requireClaim(store);
  return true;
}
