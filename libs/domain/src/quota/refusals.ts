import { TorporError } from '#errors';
import { type ActorRecord, type AtespaceRecord, type QuotaLimits, WakeCause } from '#protocol';
import { cannot } from '../actor/refusals.js';
import { isGoldenActor } from '../template/golden.js';
import { fillOf, payerOf } from './limits.js';

const exceeded = (reason: string, message: string): TorporError =>
  new TorporError({ code: 'RESOURCE_EXHAUSTED', reason, message });

const atQuota = (atespace: string, name: string, limit: number | bigint | undefined): string =>
  `atespace "${atespace}" has reached its quota "${name}" of ${limit}`;

export const tooManyActors = (atespace: string, limit: number): TorporError =>
  exceeded(
    'QUOTA_ACTORS',
    `The ${atQuota(atespace, 'actors', limit)}. Delete an actor, or have the quota raised.`,
  );

export const tooManyRunning = (atespace: string, limit: number): TorporError =>
  exceeded(
    'QUOTA_RUNNING_ACTORS',
    `The ${atQuota(atespace, 'runningActors', limit)}, and none of its actors can make way. ` +
      'Suspend one, or have the quota raised.',
  );

const waysToStoreLess = 'Delete actors, tags, templates or images, or have the quota raised.';

export const noRoomFor = (
  bytes: bigint,
  atespace: string,
  stored: bigint,
  { storedBytes }: QuotaLimits,
): TorporError =>
  exceeded(
    'QUOTA_STORED_BYTES',
    `The atespace "${atespace}" stores ${stored} bytes, so ${bytes} more do not fit its quota "storedBytes" of ${storedBytes}. ${waysToStoreLess}`,
  );

export const noRoomForUpload = (atespace: string): TorporError =>
  exceeded(
    'QUOTA_STORED_BYTES',
    `The image does not fit the quota "storedBytes" of the atespace "${atespace}", beside what that stores and its unfinished uploads. ${waysToStoreLess}`,
  );

export const tooMuchStored = (atespace: string, { storedBytes }: QuotaLimits): TorporError =>
  exceeded('QUOTA_STORED_BYTES', `The ${atQuota(atespace, 'storedBytes', storedBytes)}. ${waysToStoreLess}`);

/** Why a sleeping actor stays asleep while its atespace stores too much, and the ways out. */
function storageBarsWake(actor: ActorRecord, payer: AtespaceRecord, limits: QuotaLimits): TorporError {
  const { reason, message } = tooMuchStored(payerOf(actor), limits);
  const tidying = mayTidy(actor, payer, limits)
    ? ' While none of its other actors runs, `torpor resume actor` wakes this one, so that files can be deleted.'
    : '';
  return exceeded(reason, `${cannot('resume', actor)}. ${message}${tidying}`);
}

export type WakeAllowance = {
  /** How many actors of the atespace may run, with this one. */
  running: number | undefined;
  /** The refusal if that many do, where it is storage that sets the number. */
  whenFull?: TorporError;
};

/** Throws if the actor may not wake at all. It goes by the bytes in the atespace's record, and so needs no Postgres. */
export function allowanceOfWake(
  actor: ActorRecord,
  cause: WakeCause,
  payer: AtespaceRecord | undefined,
  limits: QuotaLimits,
): WakeAllowance {
  if (!payer || fillOf(payer.storedBytes, limits) === 'within') return { running: limits.runningActors };
  const refusal = storageBarsWake(actor, payer, limits);
  const isByTraffic = cause === WakeCause.REQUEST || cause === WakeCause.CONNECTION;
  if (isByTraffic || !mayTidy(actor, payer, limits)) throw refusal;
  return { running: Math.min(1, limits.runningActors ?? 1), whenFull: refusal };
}

const mayTidy = (actor: ActorRecord, payer: AtespaceRecord, limits: QuotaLimits): boolean =>
  fillOf(payer.storedBytes, limits) === 'full' &&
  !isGoldenActor(actor) &&
  (actor.snapshot ?? actor.capture) !== undefined;
