import { create } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import type { TorporError } from '#errors';
import * as pb from '#protocol';
import { ActorState } from '#protocol';
import { preconditionFailed } from '../failures.js';
import { present, type Ref } from '../kind.js';
import { isIdle } from './idle-command.js';
import type { TemplateEvent } from './template-kind.js';

/** Where Torpor keeps the actors that build golden snapshots, and the tags that result. */
export const goldenAtespace = 'ate-golden';

/** The name of both a template's golden actor and its golden tag. */
export const goldenRef = (templateUid: string): Ref => ({ atespace: goldenAtespace, name: templateUid });

export const isGoldenActor = ({ metadata }: pb.ActorRecord): boolean => metadata?.atespace === goldenAtespace;

/** For what a golden actor asks of its local endpoint. */
export const goldenBuildRefusal = (): TorporError =>
  preconditionFailed(
    'GOLDEN_BUILD',
    'This program is building a golden snapshot, and is no actor yet. Ask from the wake hook, or in a request.',
  );

export const isBuildOver = ({ golden }: pb.TemplateRecord): boolean =>
  Boolean(golden?.goldenTag || golden?.errorMessage);

export type BuildStep =
  | { do: 'create' | 'resume' | 'schedule' | 'wait' | 'suspend' | 'revert' | 'tag' | 'succeed' }
  | { do: 'fail'; why: string };

export type Build = {
  template: pb.TemplateRecord;
  actor?: pb.ActorRecord;
  tag?: pb.TagRecord;
  warmedUp: boolean;
};

/** What a build does next, found from the stored state alone. */
export function nextBuildStep({ template, actor, tag, warmedUp }: Build): BuildStep {
  if (tag) return { do: tag.pending ? 'wait' : 'succeed' };
  if (!actor) return { do: 'create' };
  if (actor.pending) return { do: 'wait' };
  switch (actor.state) {
    case ActorState.SUSPENDED:
      // Its worker may have stopped, and saved it, in the middle of the warm-up.
      return { do: actor.snapshot && warmedUp ? 'tag' : 'resume' };
    case ActorState.RESUMING:
      return { do: 'resume' };
    case ActorState.RUNNING:
      if (template.warmUpEpoch !== actor.epoch) return { do: 'schedule' };
      return { do: warmedUp ? 'suspend' : 'wait' };
    case ActorState.SUSPENDING:
      return { do: 'suspend' };
    case ActorState.REVERTING:
      return { do: 'revert' };
    case ActorState.CRASHED:
      // The loss of a worker says nothing about the template.
      if (actor.crashReason === 'WORKER_LOST') return { do: 'revert' };
      return { do: 'fail', why: `GoldenActorCrashed: ${actor.crash?.message}` };
    default:
      return {
        do: 'fail',
        why: `GoldenActorUnexpectedState: the golden actor is ${ActorState[actor.state]}.`,
      };
  }
}

/** A probe on every container says when the program is ready. Without, it is given time. */
export const needsWarmUp = ({ spec }: pb.TemplateRecord): boolean =>
  present(spec).containers.some((container) => !container.wakeupProbe && !isIdle(container));

export function scheduleGolden(
  template: pb.TemplateRecord,
  command: { takeAt: Timestamp; epoch: number },
): TemplateEvent[] {
  if (isBuildOver(template) || template.warmUpEpoch === command.epoch) return [];
  return [create(pb.TemplateGoldenScheduledSchema, command)];
}

export function finishBuild(template: pb.TemplateRecord, failure?: string): TemplateEvent[] {
  if (isBuildOver(template)) return [];
  if (failure)
    return [create(pb.TemplateGoldenFailedSchema, { message: [...failure].slice(0, 4096).join('') })];
  return [create(pb.TemplateGoldenBuiltSchema, { tag: goldenRef(present(template.metadata).uid) })];
}
