import { type StatusCode, TorporError } from '#errors';
import type { Refusal } from './channel.js';

type Known = [code: StatusCode, reason: string, cause: string];

// PERMISSION_DENIED would say that the caller lacks a right, and be audited as that.
const notPermitted: Known = ['FAILED_PRECONDITION', 'FILE_NOT_PERMITTED', "the container's user may not"];
const full: Known = ['RESOURCE_EXHAUSTED', 'NO_SPACE', 'there is no space left'];

const known: Record<string, Known> = {
  ENOENT: ['NOT_FOUND', 'FILE_NOT_FOUND', 'there is no such file or directory'],
  EISDIR: ['FAILED_PRECONDITION', 'IS_A_DIRECTORY', 'it is a directory'],
  ENOTDIR: ['FAILED_PRECONDITION', 'NOT_A_DIRECTORY', 'it, or a part of its path, is not a directory'],
  ENOTEMPTY: ['FAILED_PRECONDITION', 'DIRECTORY_NOT_EMPTY', 'it is not empty. Remove it recursively'],
  ENXIO: ['FAILED_PRECONDITION', 'NOT_A_REGULAR_FILE', 'it is a device, a socket or a FIFO'],
  EROFS: ['FAILED_PRECONDITION', 'READ_ONLY', 'it is mounted read-only'],
  EBUSY: ['FAILED_PRECONDITION', 'IS_A_MOUNT', 'something is mounted there'],
  EACCES: notPermitted,
  EPERM: notPermitted,
  ENOSPC: full,
  EDQUOT: full,
};

const unnamed: Known = [
  'INVALID_ARGUMENT',
  'INVALID_PATH',
  'name it by a path that does not end in "." or "..", and is not "/"',
];

export function fileFailure({ errno, description, step, subject }: Refusal): TorporError {
  const other: Known = ['FAILED_PRECONDITION', 'FILE_ERROR', description];
  const [code, reason, cause] = step === 'remove' && errno === 'EINVAL' ? unnamed : (known[errno] ?? other);
  const message = `Cannot ${step} ${JSON.stringify(subject.slice(0, 1000))} in the actor: ${cause}.`;
  return new TorporError({ code, reason, message });
}
