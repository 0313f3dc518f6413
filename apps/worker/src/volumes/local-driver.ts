import { Injectable } from '@nestjs/common';
import { cannotMount } from '#domain';
import { syncTree } from '#file-trees';
import type { PlacedVolume } from '#protocol';
import { Archive } from './archive.js';
import type { VolumeDriver } from './driver.js';
import { Shelf } from './shelf.js';

/** A directory on this disk, for the volume's whole life. There is no other copy. */
@Injectable()
export class LocalDriver implements VolumeDriver {
  constructor(
    private readonly shelf: Shelf,
    private readonly archive: Archive,
  ) {}

  provision(volume: PlacedVolume, signal: AbortSignal): Promise<void> {
    return this.shelf.add(volume, (data) => this.archive.fetch(volume, data, signal));
  }

  /** An empty directory in the place of a lost one would pass for the volume. */
  async mount({ stayId, volume }: PlacedVolume): Promise<string> {
    if (this.shelf.has(stayId)) return this.shelf.dataOf(stayId);
    throw cannotMount(
      `its volume "${volume?.name}" is no longer at ${this.shelf.directoryOf(stayId)} on its worker. ` +
        'Put that back, or detach the volume with force and delete it.',
    );
  }

  flush(stayId: string): Promise<void> {
    return syncTree(this.shelf.dataOf(stayId));
  }

  release(stayId: string): Promise<void> {
    return this.shelf.remove(stayId);
  }
}
