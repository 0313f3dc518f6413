import { TorporError } from '#errors';

const maxKeyBytes = 1024;
const maxSegmentBytes = 255;

const isSegment = (segment: string): boolean =>
  !['', '.', '..'].includes(segment) &&
  !segment.includes('\0') &&
  Buffer.byteLength(segment) <= maxSegmentBytes;

export const isKey = (key: string): boolean =>
  Buffer.byteLength(key) <= maxKeyBytes && key.split('/').every(isSegment);

const invalidKey = (key: string, rule: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_OBJECT_KEY',
    message: `${JSON.stringify(key.slice(0, maxKeyBytes))} cannot be used in the store: ${rule}.`,
  });

export function checkKey(key: string): void {
  if (isKey(key)) return;
  throw invalidKey(
    key,
    `a key is at most ${maxKeyBytes} bytes of names joined by slashes, ` +
      `none of them empty, "." or "..", or longer than ${maxSegmentBytes} bytes`,
  );
}

/** A listing shows what is left of an unfinished write under a name that starts with this. */
export const partialPrefix = '.partial-';

export const isPartial = (key: string): boolean => key.startsWith(partialPrefix, key.lastIndexOf('/') + 1);

export function checkWritableKey(key: string): void {
  checkKey(key);
  if (isPartial(key)) throw invalidKey(key, `names that start with "${partialPrefix}" are reserved`);
}

export function checkPrefix(prefix: string): void {
  if (prefix === '' || (prefix.endsWith('/') && isKey(prefix.slice(0, -1)))) return;
  throw invalidKey(prefix, 'a prefix is empty, or a key followed by a slash');
}

export const objectNotFound = (key: string): TorporError =>
  new TorporError({
    code: 'NOT_FOUND',
    reason: 'OBJECT_NOT_FOUND',
    message: `The store has no object "${key}".`,
  });
