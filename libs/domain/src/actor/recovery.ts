import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { type ActorRecord, ActorState } from '#protocol';
import { present } from '../kind.js';
import type { ActorEvent } from './actor-kind.js';
import { checkNotHeld } from './hold.js';
import { diskLimitReason } from './max-disk.js';
import { wrongState } from './refusals.js';

// What `recover: auto` does with a crashed actor at its next request.

/** The wait after each crash of a series, short enough for a request to sit out. There is no recovery after the last. */
const delaysMs = [0, 500, 1000, 2000, 4000];

export const recoveryLimit = delaysMs.length;

/** How much of the backoff is left. The crash was timed by another clock, so it is never more than the whole. */
export function recoveryWaitMs({ recoveries, crash }: ActorRecord, nowMs: number): number {
  const delayMs = delaysMs[recoveries] ?? 0;
  return Math.max(0, Math.min(delayMs, timestampMs(present(crash?.crashTime)) + delayMs - nowMs));
}

export function recover(actor: ActorRecord, { operationId }: { operationId: string }): ActorEvent[] {
  if (actor.state !== ActorState.CRASHED) return [];
  checkNotHeld('resume', actor);
  // One that was stopped for its use of the disk would only go on writing.
  if (actor.recoveries >= recoveryLimit || actor.crashReason === diskLimitReason)
    throw wrongState('resume', actor);
  return [create(pb.ActorRevertStartedSchema, { operationId, automatic: true })];
}
