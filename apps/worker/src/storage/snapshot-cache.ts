import { randomUUID } from 'node:crypto';
import { mkdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { unlessAborted } from '#concurrency';
import { messageOf } from '#errors';
import { removeTree } from '#file-trees';
import type { SavedState } from '#protocol';
import { SnapshotStores } from '#service-host';
import { readManifest, restoreSnapshot, unpackedBytes } from '#snapshots';
import { loggerFor, traced } from '#telemetry';
import { WorkerConfig } from '../worker-config.js';
import type { LocalState, Provenance } from './saved-state.js';

type Entry = { directory: string; ready: Promise<Provenance>; bytes: number; users: number };

const log = loggerFor('worker');
const entryLimit = 4096;

/** Snapshots unpacked on this disk, ready to restore. The store has them all, so any can be dropped. */
@Injectable()
export class SnapshotCache implements OnModuleInit {
  /** Least recently used first. */
  private readonly entries = new Map<string, Entry>();

  constructor(
    private readonly stores: SnapshotStores,
    private readonly config: WorkerConfig,
  ) {}

  async onModuleInit(): Promise<void> {
    await removeTree(this.config.path('cache'));
    await mkdir(this.config.path('cache'));
  }

  /** The snapshot stays on the disk until `use` ends, even if it is larger than the cache. */
  async use(
    saved: SavedState,
    signal: AbortSignal,
    use: (state: LocalState) => Promise<void>,
  ): Promise<void> {
    const id = saved.snapshotId;
    const entry =
      this.entries.get(id) ?? this.newEntry((fresh) => traced('download', () => this.download(saved, fresh)));
    this.entries.delete(id);
    this.entries.set(id, entry);
    entry.users++;
    try {
      await use({ directory: entry.directory, provenance: await unlessAborted(entry.ready, signal) });
    } catch (error) {
      // The fault may lie in this copy, so the next try goes to the store.
      if (this.entries.get(id) === entry) this.entries.delete(id);
      throw error;
    } finally {
      entry.users--;
      if (this.entries.get(id) !== entry) void this.remove(entry);
      this.trim();
    }
  }

  /** Takes over a directory that holds the same as a snapshot. */
  adopt(id: string, { directory, provenance }: LocalState, bytes: number): void {
    void this.forget([id]);
    const entry = this.newEntry(async (fresh) => {
      await rename(directory, fresh.directory);
      return provenance;
    });
    this.entries.set(id, Object.assign(entry, { bytes }));
    // Not at once: the caller may be about to use it.
    setImmediate(() => this.trim());
  }

  async forget(ids: string[]): Promise<void> {
    const known = ids.flatMap((id) => this.entries.get(id) ?? []);
    for (const id of ids) this.entries.delete(id);
    for (const entry of known) await this.remove(entry);
  }

  private newEntry(fill: (entry: Omit<Entry, 'ready'>) => Promise<Provenance>): Entry {
    const entry = { directory: this.config.path('cache', randomUUID()), bytes: 0, users: 0 };
    const ready = fill(entry);
    // Its users get the failure.
    ready.catch(() => {});
    return Object.assign(entry, { ready });
  }

  private async download(saved: SavedState, entry: Omit<Entry, 'ready'>): Promise<Provenance> {
    const store = this.stores.named(saved.store);
    const manifest = await readManifest(store, saved.snapshotId);
    const targets = manifest.treeNames.map((name) => [name, join(entry.directory, name)]);
    await restoreSnapshot(store, manifest, Object.fromEntries(targets));
    entry.bytes = unpackedBytes(manifest);
    return manifest.origin;
  }

  private trim(): void {
    let bytes = 0;
    for (const entry of this.entries.values()) bytes += entry.bytes;
    for (const [id, entry] of this.entries) {
      if (bytes <= this.config.cacheBytes && this.entries.size <= entryLimit) return;
      if (entry.users > 0) continue;
      bytes -= entry.bytes;
      void this.forget([id]);
    }
  }

  /** An entry that is in use is removed by its last user. */
  private async remove(entry: Entry): Promise<void> {
    if (entry.users > 0) return;
    await entry.ready.catch(() => {});
    await removeTree(entry.directory).catch((err: unknown) =>
      log.warn({ err }, `A cached snapshot could not be removed: ${messageOf(err)}`),
    );
  }
}
