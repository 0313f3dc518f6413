import { z } from 'zod';
import { diskLimitReason } from '#domain';
import { TorporError } from '#errors';
import type { TreeSize } from '#file-trees';

// How much of its worker's disk an actor may take. Sizes are in bytes.

const mebibyte = 1024 * 1024;

/** A limit allows one file for each so many bytes, as ext4 does. */
const bytesPerFile = 16 * 1024;
/** The memory that a template without a memory limit gets besides its `maxDisk`. */
const unbookedMemoryBytes = 512 * mebibyte;
/** What an actor that starts over its limit may still add, so that it gets far enough to delete. */
const slackBytes = 2 * mebibyte;
/** How far past its limit an actor may be, and still be saved or started. */
export const graceBytes = 1024 * mebibyte;
/** An actor that has added less is not blamed for a disk that is nearly full. */
const blamelessBytes = 64 * mebibyte;

export type DiskUse = { files: TreeSize; memoryBytes: number };

export type Allowance = {
  maxDisk: number;
  /** The template's memory limit, or 0. */
  bookedMemory: number;
  /** The durable directories that it started with. */
  initial: TreeSize;
};

export const treeSize = z.object({ bytes: z.number(), entries: z.number() });

export const noFiles: TreeSize = { bytes: 0, entries: 0 };

export const weightOf = ({ bytes, entries }: TreeSize): number => Math.max(bytes, entries * bytesPerFile);

/** No count need go further. */
export const mostEntries = (maxDisk: number): number => (maxDisk + 3 * graceBytes) / bytesPerFile;

/** Negative once it is over. */
export const roomForFiles = (
  { files }: Pick<DiskUse, 'files'>,
  { maxDisk, initial }: Omit<Allowance, 'bookedMemory'>,
): number => (weightOf(initial) > maxDisk ? weightOf(initial) + slackBytes : maxDisk) - weightOf(files);

export const roomForMemory = ({ memoryBytes }: DiskUse, { maxDisk, bookedMemory }: Allowance): number =>
  (bookedMemory || unbookedMemoryBytes) + maxDisk - memoryBytes;

const inMebibytes = (bytes: number): string => `${Math.ceil(bytes / mebibyte)} MiB`;

export function describeSize({ bytes, entries }: TreeSize, limit: string, limitBytes: number): string {
  const held = Number.isFinite(entries)
    ? `${inMebibytes(bytes)} in ${entries} files`
    : 'a tree too deep to save';
  return `${held}, and its ${limit} allows ${inMebibytes(limitBytes)} in ${Math.floor(limitBytes / bytesPerFile)} files`;
}

const describeFiles = (files: TreeSize, maxDisk: number): string =>
  `durable directories hold ${describeSize(files, 'maxDisk', maxDisk)}`;

/** Why the actor must stop, and the way out. Undefined while it is within its limit. */
export function excessOf(use: DiskUse, allowance: Allowance): string | undefined {
  if (roomForFiles(use, allowance) < 0)
    return `Its ${describeFiles(use.files, allowance.maxDisk)}. Raise maxDisk in its settings, or delete files once it runs again.`;
  const room = roomForMemory(use, allowance);
  if (room >= 0) return undefined;
  return (
    `Its memory and the files outside its durable directories take ${inMebibytes(use.memoryBytes)}, and its ` +
    `maxDisk allows ${inMebibytes(use.memoryBytes + room)} of those. Raise maxDisk in its settings, or restart it to drop them.`
  );
}

/** The limits of a worker's actors may add up to more than its disk. None may then take more than it leaves. */
export function crowdingOf(
  { files }: Pick<DiskUse, 'files'>,
  { initial }: Pick<Allowance, 'initial'>,
  freeBytes: number,
): string | undefined {
  const added = files.bytes - initial.bytes;
  if (added <= Math.max(freeBytes, blamelessBytes)) return undefined;
  return `It added ${inMebibytes(added)} to its worker's disk, which has only ${inMebibytes(freeBytes)} left. Free some space there.`;
}

/** Each stop leaves an actor a little further past its limit, so there must be an end to that. */
export function checkCanStart(files: TreeSize, maxDisk: number): void {
  if (weightOf(files) <= maxDisk + graceBytes) return;
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: diskLimitReason,
    message: `its ${describeFiles(files, maxDisk)}. Raise maxDisk in its settings.`,
  });
}
