import { getSystemErrorMap } from 'node:util';
import { isSystemError, messageOf, TorporError } from '#errors';

export type RemotePath = { actor: { atespace: string; name: string }; container?: string; path: string };

export type CopyOptions = {
  signal?: AbortSignal;
  onProgress?(bytes: number, totalBytes: number): void;
  /** For each thing that is left out, by its path below what is copied. */
  onSkip?(path: string, why: string): void;
};

export type CopyResult = { files: number; bytes: number };

export const notCopyable = 'it is a device, a socket or a FIFO';

/** Paths are bytes, since a name need not be UTF-8. */
export const below = (directory: Buffer, name: Uint8Array): Buffer =>
  directory.length > 0 ? Buffer.concat([directory, Buffer.from('/'), name]) : Buffer.from(name);

export function localFailure(verb: 'read' | 'write', path: Buffer, cause: unknown): TorporError {
  if (cause instanceof TorporError) return cause;
  const { errno = 0 } = cause as { errno?: number };
  const message = `Cannot ${verb} ${JSON.stringify(`${path}`)} here: ${getSystemErrorMap().get(errno)?.[1] ?? messageOf(cause)}.`;
  return isSystemError(cause, 'ENOENT')
    ? new TorporError({ code: 'NOT_FOUND', reason: 'LOCAL_FILE_NOT_FOUND', message, cause })
    : new TorporError({ code: 'FAILED_PRECONDITION', reason: 'LOCAL_FILE_ERROR', message, cause });
}
