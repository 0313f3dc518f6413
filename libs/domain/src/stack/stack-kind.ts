import { create, equals, type MessageShape } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { StackAction, StackPhase, type StackRecord } from '#protocol';
import { actorKind } from '../actor/actor-kind.js';
import { type Kind, present, unexpectedEvent } from '../kind.js';
import { capacityEventSchemas, evolveCapacity, isCapacityEvent } from './capacity-events.js';
import {
  afterCompositionEvent,
  compositionEventSchemas,
  isCompositionEvent,
  renderedCause,
  withCompositionAfter,
} from './composition/state.js';
import { withScales } from './scales.js';

const eventSchemas = [
  pb.StackReservedSchema,
  pb.StackCreatedSchema,
  pb.StackCreationUndoneSchema,
  pb.StackRevisedSchema,
  pb.StackEvaluationStartedSchema,
  pb.StackEvaluationRequestedSchema,
  pb.StackReplacementsStartedSchema,
  pb.StackRecoveriesStartedSchema,
  pb.StackEvaluatedSchema,
  pb.StackRolledOutSchema,
  pb.StackHaltedSchema,
  pb.StackContinuedSchema,
  ...capacityEventSchemas,
  pb.StackDeletionStartedSchema,
  pb.StackDeletedSchema,
  ...compositionEventSchemas,
] as const;

/** As many as a stack can have members. */
const mostRecovered = 500;

export type StackEvent = MessageShape<(typeof eventSchemas)[number]>;

export const stackKind: Kind<StackRecord, StackEvent> = {
  name: 'stack',
  owner: 'atespace',
  stateSchema: pb.StackRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.StackReserved') throw unexpectedEvent(event);
    const revisions = [present(event.revision)];
    const stack = create(pb.StackRecordSchema, {
      metadata: event.metadata,
      revisions,
      status: {},
      pending: true,
    });
    return setGoing(stack, event.mandate);
  },

  evolve(before, event, time) {
    if (isCompositionEvent(event)) return afterCompositionEvent(before, event, time);
    const stack = withCompositionAfter(before, event);
    if (isCapacityEvent(event)) return evolveCapacity(stack, event, time);
    switch (event.$typeName) {
      case 'torpor.v1.StackReserved':
        throw unexpectedEvent(event);
      case 'torpor.v1.StackCreated':
        return { ...stack, pending: false };
      case 'torpor.v1.StackRevised': {
        const kept = stack.revisions.filter(({ number }) => number >= event.oldestRevision);
        const revisions = [present(event.revision), ...kept];
        // The counts were of the revision before.
        const revised = { ...withStatus(stack, { roles: [] }), revisions, scaleTime: undefined };
        // A blueprint may answer each crash with a revision.
        const recoveries =
          event.revision?.cause === renderedCause ? stack.recoveries.slice(-mostRecovered) : [];
        return { ...setGoing(withScales(revised), event.mandate), recoveries };
      }
      case 'torpor.v1.StackContinued':
        return setGoing(stack, event.mandate);
      case 'torpor.v1.StackEvaluationStarted':
        return { ...stack, evaluation: stack.evaluation + 1, evaluating: true, stale: false };
      case 'torpor.v1.StackEvaluationRequested':
        return { ...stack, stale: true };
      case 'torpor.v1.StackReplacementsStarted':
        return { ...withStatus(stack, { roles: event.roles }), replacements: event.replacements };
      case 'torpor.v1.StackRecoveriesStarted': {
        const others = stack.recoveries.filter(
          (old) => !event.recoveries.some(({ name }) => name === old.name),
        );
        return { ...stack, recoveries: [...others, ...event.recoveries] };
      }
      case 'torpor.v1.StackEvaluated':
        return evaluated(stack, event, time);
      case 'torpor.v1.StackRolledOut':
        return withStatus(stack, { rolledOutRevision: event.revision });
      case 'torpor.v1.StackHalted': {
        const { halt } = event;
        const status = { phase: StackPhase.HALTED, halt, message: present(halt).message };
        return { ...withStatus(stack, status), ...noFailures, replacements: [] };
      }
      case 'torpor.v1.StackDeletionStarted':
        return withStatus(stack, { phase: StackPhase.DELETING, message: '', halt: undefined });
      case 'torpor.v1.StackCreationUndone':
      case 'torpor.v1.StackDeleted':
        return undefined;
    }
  },
};

export const presentRevision = ({ revisions }: StackRecord): pb.StackRevision => present(revisions[0]);

export const presentSpec = (stack: StackRecord): pb.Stack => present(presentRevision(stack).spec);

export const isRolledOut = (stack: StackRecord): boolean =>
  stack.status?.rolledOutRevision === presentRevision(stack).number;

/** Whether it will get further by itself. */
export const isUnderWay = ({ status }: Pick<StackRecord, 'status'>): boolean =>
  status?.phase === StackPhase.WAITING || status?.phase === StackPhase.PROGRESSING;

export const stackView = (stack: StackRecord): pb.Stack => ({
  ...presentSpec(stack),
  metadata: stack.metadata,
  status: stack.status,
});

const noFailures = { failures: 0, failureTime: undefined };

const withStatus = (stack: StackRecord, changes: Partial<pb.StackStatus>): StackRecord => ({
  ...stack,
  status: { ...present(stack.status), ...changes },
});

function setGoing(stack: StackRecord, mandate: pb.Mandate | undefined): StackRecord {
  const waits = presentSpec(stack).dependsOn.length > 0 && !isRolledOut(stack);
  const status = {
    phase: waits ? StackPhase.WAITING : StackPhase.PROGRESSING,
    revision: presentRevision(stack).number,
    principal: present(mandate).principal,
    message: '',
    halt: undefined,
  };
  return {
    ...withStatus(stack, status),
    ...noFailures,
    mandate,
    recoveries: [],
    lastStep: undefined,
    repeats: 0,
  };
}

function evaluated(stack: StackRecord, event: pb.StackEvaluated, time: Timestamp): StackRecord {
  const { phase, message, roles, steps, failure } = event;
  const ofMembers = steps.filter(({ kind }) => kind === actorKind.name);
  const scaled = ofMembers.some(
    ({ action }) => action === StackAction.CREATE || action === StackAction.DELETE,
  );
  const [first] = steps;
  const rests = phase === StackPhase.READY || phase === StackPhase.DEGRADED;
  return {
    ...withStatus(stack, { phase, message, roles }),
    evaluating: false,
    replacements: stack.replacements.filter(
      ({ member }) => !ofMembers.some(({ name }) => name === member?.name),
    ),
    ...(scaled && { scaleTime: time }),
    ...(failure && { failures: stack.failures + 1, failureTime: time }),
    ...(!failure && (steps.length > 0 || rests) && noFailures),
    lastStep: first,
    repeats:
      first && stack.lastStep && equals(pb.StackStepSchema, first, stack.lastStep) ? stack.repeats + 1 : 0,
  };
}
