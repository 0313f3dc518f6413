import { memoryBytes, type VolumeRecord, type VolumeSnapshotRecord } from '#protocol';
import { identityOf, present } from '../kind.js';
import type { Stored } from '../quota/stored.js';
import { isPortable } from './drivers.js';

export const storedByContent = ({ content }: VolumeRecord | VolumeSnapshotRecord): Stored =>
  content?.snapshot ? { [content.snapshot.id]: Number(content.snapshot.bytes) } : {};

/** One that stays on a worker is never measured while it sleeps, so it counts as full. */
export const storedByVolume = (volume: VolumeRecord): Stored =>
  volume.provisioned && !isPortable(volume)
    ? { [identityOf(volume).uid]: memoryBytes(present(volume.spec).capacity) }
    : storedByContent(volume);
