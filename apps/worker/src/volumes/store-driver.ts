import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable } from '@nestjs/common';
import { present } from '#domain';
import { copyTree, removeTree, syncTree } from '#file-trees';
import type { PlacedVolume, SaveVolumeRequest } from '#protocol';
import { DiskSpace } from '../storage/disk-space.js';
import { stagingTree } from '../storage/saved-state.js';
import { Archive } from './archive.js';
import type { Saved, VolumeDriver } from './driver.js';
import { Shelf } from './shelf.js';

/** A snapshot in the store, of which the worker of its actor has a directory to write to. */
@Injectable()
export class StoreDriver implements VolumeDriver {
  /** By stay: the save that holds just what its directory does. */
  private readonly lastSaves = new Map<string, { request: SaveVolumeRequest; bytes: number }>();

  constructor(
    private readonly shelf: Shelf,
    private readonly archive: Archive,
    private readonly disk: DiskSpace,
  ) {}

  async provision(volume: PlacedVolume, signal: AbortSignal): Promise<void> {
    // That it is asked for proves the save recorded, and so the stay that it ended over.
    for (const [stayId, { request }] of this.lastSaves)
      if (request.snapshotId === volume.content?.snapshot?.id) await this.release(stayId);
    await this.shelf.add(volume, (data) => this.archive.fetch(volume, data, signal));
  }

  async mount(volume: PlacedVolume, signal: AbortSignal): Promise<string> {
    this.lastSaves.delete(volume.stayId);
    await this.provision(volume, signal);
    return this.shelf.dataOf(volume.stayId);
  }

  /** A checkpoint's copy counts only once it is in the store, so it is not synced. */
  async flush(stayId: string, checkpointId: string, signal: AbortSignal): Promise<void> {
    const staging = this.stagingOf(stayId);
    await removeTree(staging);
    if (!checkpointId) return syncTree(this.shelf.dataOf(stayId));
    await mkdir(staging);
    try {
      await copyTree(this.shelf.dataOf(stayId), join(staging, checkpointId), signal, this.disk.meter());
    } catch (error) {
      await removeTree(staging);
      throw error;
    }
  }

  async save(request: SaveVolumeRequest, signal: AbortSignal): Promise<Saved> {
    const { stayId } = present(request.volume);
    if (request.checkpointId)
      return this.saveCopy(request, join(this.stagingOf(stayId), request.checkpointId), signal);
    if (!this.shelf.has(stayId)) return {};
    await removeTree(this.stagingOf(stayId));
    const saved = await this.archive.write(request, this.shelf.dataOf(stayId), signal);
    this.lastSaves.set(stayId, { request, bytes: Number(saved.usedBytes) });
    return saved;
  }

  async release(stayId: string): Promise<void> {
    const last = this.lastSaves.get(stayId);
    this.lastSaves.delete(stayId);
    // Without a wait, so that a mount that comes next finds it in the cache.
    if (last && this.shelf.has(stayId))
      this.archive.keepCopy(last.request, this.shelf.takeOut(stayId), last.bytes);
    else await this.shelf.remove(stayId);
  }

  private async saveCopy(request: SaveVolumeRequest, copy: string, signal: AbortSignal): Promise<Saved> {
    if (!existsSync(copy)) throw new Error('the copy that its checkpoint made is gone.');
    return this.archive.write(request, copy, signal).finally(() => removeTree(copy));
  }

  private stagingOf(stayId: string): string {
    return join(this.shelf.directoryOf(stayId), stagingTree);
  }
}
