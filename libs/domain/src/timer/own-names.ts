import { TorporError } from '#errors';
import type { TimerRecord } from '#protocol';
import { type Identity, identityOf, type Ref } from '../kind.js';

// Actors that run one program choose the same names. So the timers that an actor sets itself are stored under
// its name for them, followed by the end of its uid.

const suffixOf = (actorUid: string): string => `-${actorUid.replaceAll('-', '').slice(-16)}`;

export function ownTimerRef({ atespace, uid }: Identity, ownName: string): Ref {
  if (/^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$/.test(ownName))
    return { atespace, name: ownName + suffixOf(uid) };
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_NAME',
    message: "A timer's name is 1 to 40 lowercase letters, digits or hyphens, with no hyphen at either end.",
  });
}

export const isOwnTimer = (timer: TimerRecord): boolean =>
  identityOf(timer).name.endsWith(suffixOf(timer.actorUid));

/** What its actor calls it. */
export function ownNameOf(timer: TimerRecord): string {
  const { name } = identityOf(timer);
  return isOwnTimer(timer) ? name.slice(0, -suffixOf(timer.actorUid).length) : name;
}
