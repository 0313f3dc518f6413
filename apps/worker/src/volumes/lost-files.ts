import { hasReason, messageOf, TorporError } from '#errors';
import type { MountedVolume } from './mounted-volume.js';

/** Memory is older than its volumes after a revert, a rewind or a fork, and gVisor opens each open file again. */
export function explainFailedRestore(error: unknown, volumes: MountedVolume[]): unknown {
  const isMissingFile =
    hasReason(error, 'SANDBOX_RUNTIME_FAILED') &&
    /no such file|not a directory|is a directory/i.test(error.message);
  if (volumes.length === 0 || !isMissingFile) return error;
  const names = volumes.map(({ name }) => `"${name}"`).join(' or ');
  const message =
    `its saved memory has a file open that is no longer in its volume ${names}. ` +
    `"torpor restart actor" boots it afresh, with its volumes and durable directories. (${messageOf(error)})`;
  return new TorporError({ code: 'FAILED_PRECONDITION', reason: 'VOLUME_CHANGED', message, cause: error });
}
