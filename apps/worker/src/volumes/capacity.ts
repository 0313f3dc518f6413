import { diskLimitReason } from '#domain';
import { TorporError } from '#errors';
import { measureTree, type TreeSize } from '#file-trees';
import { describeSize, graceBytes, mostEntries, roomForFiles, weightOf } from '../storage/disk-limit.js';
import type { MountedVolume } from './mounted-volume.js';

// A volume's capacity bounds it as maxDisk bounds the durable directories.

type Bounded = Pick<MountedVolume, 'name' | 'directory' | 'capacityBytes'>;

export type VolumeUse = { volume: MountedVolume; files: TreeSize };

export const measureVolume = (
  { directory, capacityBytes }: Bounded,
  signal: AbortSignal,
): Promise<TreeSize> => measureTree(directory, mostEntries(capacityBytes), signal);

export const measureVolumes = (volumes: MountedVolume[], signal: AbortSignal): Promise<VolumeUse[]> =>
  Promise.all(volumes.map(async (volume) => ({ volume, files: await measureVolume(volume, signal) })));

/** Negative once it is over. */
export const roomIn = ({ volume, files }: VolumeUse): number =>
  roomForFiles({ files }, { maxDisk: volume.capacityBytes, initial: volume.initial });

const describe = ({ name, capacityBytes }: Bounded, files: TreeSize): string =>
  `volume "${name}" holds ${describeSize(files, 'capacity', capacityBytes)}. Raise that with "torpor update volume"`;

export function excessOfVolumes(uses: VolumeUse[]): string | undefined {
  const over = uses.find((use) => roomIn(use) < 0);
  return over && `Its ${describe(over.volume, over.files)}, or delete files once it runs again.`;
}

export function checkCanMount(volume: Bounded, files: TreeSize): void {
  if (weightOf(files) <= volume.capacityBytes + graceBytes) return;
  const message = `its ${describe(volume, files)}.`;
  throw new TorporError({ code: 'FAILED_PRECONDITION', reason: diskLimitReason, message });
}

export const together = (sizes: TreeSize[]): TreeSize =>
  sizes.reduce((sum, { bytes, entries }) => ({ bytes: sum.bytes + bytes, entries: sum.entries + entries }));
