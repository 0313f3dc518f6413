import { create } from '@bufbuild/protobuf';
import type { TorporError } from '#errors';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, SleepCause, SnapshotContentScope, WakeCause } from '#protocol';
import { checkGuards, type Guards, preconditionFailed } from '../failures.js';
import { present } from '../kind.js';
import { isGoldenActor } from '../template/golden.js';
import { type ActorEvent, actorKind } from './actor-kind.js';
import { checkNotHeld } from './hold.js';
import { cannot, type Verb, wrongState } from './refusals.js';
import { hasDurableDirectory } from './start-plan.js';

// Each verb records an intent. No events means that the actor is there already, or that the caller is to
// wait for the operation under way.

type Command = { operationId: string };

export type ResumeCommand = Command & {
  cause: WakeCause;
  /** Room for the actor's next epoch. Without it, a sleeping actor stays as it is. */
  placement?: pb.Placement;
  templateSettings?: pb.TemplateSettings;
};

export const isAsleep = ({ state }: ActorRecord): boolean =>
  state === ActorState.SUSPENDED || state === ActorState.PAUSED;

export function resume(actor: ActorRecord, command: ResumeCommand): ActorEvent[] {
  const byCommand = command.cause === WakeCause.COMMAND;
  switch (actor.state) {
    case ActorState.SUSPENDED:
    case ActorState.PAUSED:
      checkNotHeld('resume', actor);
      return command.placement?.epoch === actor.epoch + 1
        ? [create(pb.ActorResumeStartedSchema, command)]
        : [];
    case ActorState.RESUMING:
    case ActorState.RUNNING:
      return byCommand && !actor.keptAwake ? [create(pb.ActorKeptAwakeSchema)] : [];
    case ActorState.SUSPENDING:
      if (byCommand && actor.operation?.sleepCause === SleepCause.COMMAND) throw wrongState('resume', actor);
      return [];
    case ActorState.PAUSING:
    case ActorState.REVERTING:
      if (byCommand && !actor.operation?.rewind) throw wrongState('resume', actor);
      return [];
    default:
      throw wrongState('resume', actor);
  }
}

export function suspend(actor: ActorRecord, { operationId }: Command): ActorEvent[] {
  if (actor.state === ActorState.SUSPENDING || actor.state === ActorState.SUSPENDED) return [];
  if (actor.state !== ActorState.RUNNING && actor.state !== ActorState.PAUSED)
    throw wrongState('suspend', actor);
  const { onCommit } = present(actor.template?.snapshotConfig);
  if (actor.capture?.scope === SnapshotContentScope.DATA && onCommit === SnapshotContentScope.FULL) {
    throw preconditionFailed(
      'PAUSED_WITHOUT_MEMORY',
      `${cannot('suspend', actor)}: its pause kept no memory, and its template commits FULL. Resume it first.`,
    );
  }
  checkSomethingIsKept('suspend', actor, onCommit);
  return [create(pb.ActorSuspendStartedSchema, { operationId, cause: SleepCause.COMMAND })];
}

/** A suspend on Torpor's own initiative, which lapses if the actor has moved on or is to stay awake. */
export function sleep(
  actor: ActorRecord,
  command: Command & { epoch: number; cause: SleepCause; policy: pb.IdlePolicy; awakeMs?: number },
): ActorEvent[] {
  const { operationId, cause, policy, awakeMs = 0 } = command;
  const mustLeave = cause === SleepCause.WORKER_STOPPING || cause === SleepCause.DRAIN;
  const isAllowed =
    cause === SleepCause.MAX_AWAKE ? awakeMs >= (policy.maxAwakeMs ?? Infinity) : policy.evictable;
  // A worker names a paused actor by its capture's epoch, and each wake that was refused since has used up another.
  const due =
    actor.state === ActorState.PAUSED
      ? mustLeave && actor.epoch >= command.epoch
      : actor.state === ActorState.RUNNING &&
        actor.epoch === command.epoch &&
        (mustLeave || cause === SleepCause.DISK_LIMIT || cause === SleepCause.SELF || isAllowed);
  return due ? [create(pb.ActorSuspendStartedSchema, { operationId, cause })] : [];
}

export function pause(actor: ActorRecord, { operationId }: Command): ActorEvent[] {
  if (actor.state === ActorState.PAUSING || actor.state === ActorState.PAUSED) return [];
  if (actor.state !== ActorState.RUNNING) throw wrongState('pause', actor);
  if (isGoldenActor(actor)) throw buildingGolden('pause', actor);
  checkSomethingIsKept('pause', actor, present(actor.template?.snapshotConfig).onPause);
  return [create(pb.ActorPauseStartedSchema, { operationId })];
}

export function revert(actor: ActorRecord, { operationId }: Command): ActorEvent[] {
  switch (actor.state) {
    case ActorState.RUNNING:
    case ActorState.PAUSED:
    case ActorState.CRASHED:
      return [create(pb.ActorRevertStartedSchema, { operationId })];
    case ActorState.REVERTING:
      if (actor.operation?.rewind) throw wrongState('revert', actor);
      return [];
    default:
      throw wrongState('revert', actor);
  }
}

/** Brings the actor to SUSPENDED with its latest durable directories, from where it boots afresh. */
export function restart(actor: ActorRecord, { operationId }: Command): ActorEvent[] {
  checkNotHeld('restart', actor);
  if (isGoldenActor(actor)) throw buildingGolden('restart', actor);
  if (actor.bootsAfresh && actor.state !== ActorState.DELETING) return [];
  const requested = create(pb.ActorRestartRequestedSchema);
  switch (actor.state) {
    case ActorState.SUSPENDED:
      return [requested];
    case ActorState.RUNNING:
    case ActorState.PAUSED:
      return [requested, create(pb.ActorSuspendStartedSchema, { operationId, cause: SleepCause.RESTART })];
    case ActorState.CRASHED:
      return [requested, create(pb.ActorRevertStartedSchema, { operationId })];
    default:
      throw wrongState('restart', actor);
  }
}

export function deleteActor(
  actor: ActorRecord,
  command: Command & { anyState: boolean; guards?: Guards },
): ActorEvent[] {
  checkGuards(actorKind, actor, command.guards);
  if (actor.state === ActorState.DELETING) return [];
  const atRest = actor.state === ActorState.SUSPENDED || actor.state === ActorState.CRASHED;
  if (!atRest && !command.anyState) throw wrongState('delete', actor);
  return [create(pb.ActorDeleteStartedSchema, { operationId: command.operationId })];
}

export const buildingGolden = (verb: Verb, actor: ActorRecord): TorporError =>
  preconditionFailed('GOLDEN_ACTOR', `${cannot(verb, actor)}: it is building a golden snapshot.`);

export function checkSomethingIsKept(verb: Verb, actor: ActorRecord, scope: SnapshotContentScope): void {
  if (scope === SnapshotContentScope.FULL || hasDurableDirectory(actor)) return;
  throw preconditionFailed(
    'NOTHING_TO_SAVE',
    `${cannot(verb, actor)}: the DATA scope saves durable directories, and its template has none. Revert it instead.`,
  );
}
