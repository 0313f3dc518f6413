import { preconditionFailed } from '#domain';
import { TorporError } from '#errors';
import { describeStore } from './site.js';

export const damaged = (file: string, problem: string, cause?: unknown): TorporError =>
  new TorporError({
    code: 'DATA_LOSS',
    reason: 'BACKUP_DAMAGED',
    message: `The backup is damaged: its file "${file}" ${problem}. Use another copy of it, or another backup.`,
    cause,
  });

export const storeNotGiven = (name: string): TorporError =>
  preconditionFailed(
    'STORE_NOT_CONFIGURED',
    `Some snapshots belong in ${describeStore(name)}. Name it with --extra-store ${name}=URL.`,
  );
