import { TorporError } from '#errors';
import { memoryBytes, type StorageClass } from '#protocol';

const mebibyte = 1024 * 1024;

const outOfRange = (message: string): TorporError =>
  new TorporError({ code: 'INVALID_ARGUMENT', reason: 'CAPACITY_OUT_OF_RANGE', message });

export function checkLeastCapacity(path: string, capacity: string): void {
  if (memoryBytes(capacity) < mebibyte)
    throw outOfRange(`${path}: must be at least 1Mi. Write it with its unit, such as 10Gi.`);
}

/** A volume whose class is gone is held to the ceiling. */
export function checkCapacity(
  path: string,
  capacity: string,
  storageClass: StorageClass | undefined,
  ceilingBytes: number,
): void {
  checkLeastCapacity(path, capacity);
  const most = storageClass?.maxCapacity;
  if (memoryBytes(capacity) <= (most ? memoryBytes(most) : ceilingBytes)) return;
  const limit = most
    ? `${most}, the maxCapacity of the storage class "${storageClass.metadata?.name}"`
    : `${ceilingBytes / mebibyte}Mi, unless the operator gives its storage class a maxCapacity`;
  throw outOfRange(`${path}: must be at most ${limit}.`);
}

export function checkHolds(capacity: string, usedBytes: bigint): void {
  if (usedBytes > memoryBytes(capacity))
    throw outOfRange(
      `volume.capacity: must hold its ${Math.ceil(Number(usedBytes) / mebibyte)} MiB of files.`,
    );
}
