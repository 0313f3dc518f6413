import { TorporError } from '#errors';

export const damaged = (what: string, problem: string, cause?: unknown): TorporError =>
  new TorporError({
    code: 'DATA_LOSS',
    reason: 'SNAPSHOT_DAMAGED',
    message: `The snapshot ${what} ${problem}. Restore it from a backup of the store, or start from another snapshot.`,
    cause,
  });

export const tooNew = (key: string, feature: string): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'SNAPSHOT_TOO_NEW',
    message: `The snapshot object "${key}" uses ${feature}, which this release cannot read. Upgrade Torpor.`,
  });

export const keyMissing = (object: string, keyId: string): TorporError =>
  new TorporError({
    code: 'DATA_LOSS',
    reason: 'SNAPSHOT_KEY_MISSING',
    message:
      `The snapshot data at "${object}" needs the key ${JSON.stringify(keyId.slice(0, 100))}, which the vault lacks. ` +
      'Restore the installation from a backup, or start from another snapshot.',
  });

export const filesChanged = (): TorporError =>
  new TorporError({
    code: 'ABORTED',
    reason: 'FILE_CHANGED',
    message: 'The files of a snapshot changed while they were read. Stop what writes to them and try again.',
  });
