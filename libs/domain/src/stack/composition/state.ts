import { create, type Message, type MessageShape } from '@bufbuild/protobuf';
import { type Timestamp, timestampMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { identityOf, present } from '../../kind.js';
import { compositionOf, declaredIds, innerId } from './ids.js';
import { departuresOf } from './relations.js';

// What a stack's record remembers for its blueprint.

export const compositionEventSchemas = [
  pb.StackRenderedSchema,
  pb.StackMemberStartedSchema,
  pb.StackResourceClaimedSchema,
  pb.StackResourceAppliedSchema,
  pb.StackResourceRemovedSchema,
  pb.StackHookFailedSchema,
  pb.StackDeletionForcedSchema,
] as const;

export type CompositionEvent = MessageShape<(typeof compositionEventSchemas)[number]>;

/** The cause of a revision that nobody applied. */
export const renderedCause = 'rendered again';

const mostTries = 8;
const firstDelayMs = 1000;
const longestDelayMs = 60_000;

export const compositionStateOf = ({ composition }: pb.StackRecord): pb.CompositionState =>
  composition ?? create(pb.CompositionStateSchema);

/** When the next try is due. Undefined if none is: none has failed, or too many have. */
export const nextTryMs = (tries: pb.FailedTries | undefined): number | undefined =>
  tries && tries.count < mostTries
    ? timestampMs(present(tries.lastTime)) + Math.min(longestDelayMs, firstDelayMs * 2 ** (tries.count - 1))
    : undefined;

export const lifeOf = (member: pb.ActorRecord): string =>
  `${identityOf(member).uid.slice(0, 13)}/${member.setbacks}`;

/** Whether no start-up hook stands between the member and its health. */
export function hasStarted(stack: pb.StackRecord, member: pb.ActorRecord): boolean {
  const { startHooks } = compositionOf(present(stack.revisions[0]?.spec));
  return (
    !startHooks.includes(member.stack?.role ?? '') ||
    stack.composition?.started[identityOf(member).name] === lifeOf(member)
  );
}

const changed = (stack: pb.StackRecord, changes: Partial<pb.CompositionState>): pb.StackRecord => ({
  ...stack,
  composition: { ...compositionStateOf(stack), ...changes },
});

const oneMore = (
  tries: pb.FailedTries | undefined,
  failure: pb.OperationFailure | undefined,
  lastTime: Timestamp,
): pb.FailedTries => create(pb.FailedTriesSchema, { count: (tries?.count ?? 0) + 1, lastTime, failure });

function afterOwnEvent(stack: pb.StackRecord, event: CompositionEvent, time: Timestamp): pb.StackRecord {
  const state = compositionStateOf(stack);
  const without = (id: string): pb.StackResourceApplied[] =>
    state.applied.filter(({ resource }) => innerId(present(resource)) !== id);
  switch (event.$typeName) {
    case 'torpor.v1.StackRendered': {
      const { inputs, failure, retried, forgotten } = event;
      const isSameBlueprint = inputs?.blueprint === state.inputs?.blueprint;
      return changed(
        { ...stack, status: { ...present(stack.status), blueprint: event.status } },
        {
          inputs,
          refusal: failure,
          renderTries: retried
            ? oneMore(isSameBlueprint ? state.renderTries : undefined, failure, time)
            : undefined,
          unsettled: isSameBlueprint ? state.unsettled : 0,
          started: Object.fromEntries(
            Object.entries(state.started).filter(([name]) => !forgotten.includes(name)),
          ),
          departed: state.departed.filter(({ id }) => !forgotten.includes(id)),
        },
      );
    }
    case 'torpor.v1.StackMemberStarted':
      return changed(stack, {
        started: { ...state.started, [event.member]: event.life },
        hookTries: undefined,
      });
    case 'torpor.v1.StackResourceClaimed': {
      const claim = create(pb.StackResourceAppliedSchema, { resource: event.resource });
      return changed(stack, { applied: [...without(innerId(present(event.resource))), claim] });
    }
    case 'torpor.v1.StackResourceApplied':
      return changed(stack, {
        applied: [...without(innerId(present(event.resource))), event],
        hookTries: undefined,
      });
    case 'torpor.v1.StackResourceRemoved':
      return changed(stack, { applied: without(event.id), hookTries: undefined });
    case 'torpor.v1.StackHookFailed':
      return changed(stack, { hookTries: oneMore(state.hookTries, event.failure, time) });
    case 'torpor.v1.StackDeletionForced':
      return changed(stack, { forced: true });
  }
}

export const isCompositionEvent = (event: Message): event is CompositionEvent =>
  compositionEventSchemas.some(({ typeName }) => typeName === event.$typeName);

/** Each calls for another evaluation. */
export const afterCompositionEvent = (
  stack: pb.StackRecord,
  event: CompositionEvent,
  time: Timestamp,
): pb.StackRecord => ({
  ...afterOwnEvent(stack, event, time),
  stale: stack.stale || stack.evaluating,
});

/** What the stack's other events mean for its composition. The record is that from before the event. */
export function withCompositionAfter(stack: pb.StackRecord, event: Message): pb.StackRecord {
  const spec = present(stack.revisions[0]?.spec);
  if (!spec.blueprint) return stack;
  const state = compositionStateOf(stack);
  const afresh = {
    inputs: state.inputs && { ...state.inputs, own: '' },
    ...{ refusal: undefined, renderTries: undefined, hookTries: undefined, unsettled: 0, forced: false },
  };
  switch (event.$typeName) {
    case 'torpor.v1.StackRevised': {
      const revision = present((event as pb.StackRevised).revision);
      const staying = declaredIds(present(revision.spec));
      return changed(stack, {
        ...afresh,
        departed: [...state.departed, ...departuresOf(spec)].filter(({ id }) => !staying.includes(id)),
        unsettled: revision.cause === renderedCause ? state.unsettled + 1 : 0,
      });
    }
    case 'torpor.v1.StackContinued':
      return changed(stack, afresh);
    // Also in a stack that a hook has halted, a recovered member gets its tries.
    case 'torpor.v1.StackRecoveriesStarted':
      return stack.status?.phase === pb.StackPhase.HALTED ? changed(stack, { hookTries: undefined }) : stack;
    case 'torpor.v1.StackRolledOut':
      return changed(stack, { unsettled: 0 });
    default:
      return stack;
  }
}
