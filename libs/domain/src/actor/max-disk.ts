import { TorporError } from '#errors';
import { memoryBytes } from '#protocol';

const mebibyte = 1024 * 1024;
const leastDiskMebibytes = 16;

/** Of the crash of an actor that was stopped for its use of the disk. */
export const diskLimitReason = 'DISK_LIMIT_EXCEEDED';

/** Undefined where no settings name a size. */
export const maxDiskBytesOf = (maxDisk: string): number | undefined =>
  maxDisk ? memoryBytes(maxDisk) : undefined;

export function checkMaxDisk({ maxDisk }: { maxDisk: string }, ceilingBytes: number): void {
  const bytes = maxDiskBytesOf(maxDisk);
  if (bytes === undefined || (bytes >= leastDiskMebibytes * mebibyte && bytes <= ceilingBytes)) return;
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'MAX_DISK_OUT_OF_RANGE',
    message:
      `settings.max_disk: must be from ${leastDiskMebibytes}Mi to ${ceilingBytes / mebibyte}Mi, which is the ` +
      "operator's TORPOR_DISK_CEILING_MIB.",
  });
}
