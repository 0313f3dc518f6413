import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, type OperationRecord } from '#protocol';
import * as actors from '../actor/deciders.js';
import { holderOf } from '../actor/placement.js';
import { relabel } from '../fleet/labels.js';
import { labelFilter } from '../fleet/selector.js';
import { formatRef, identityOf, present } from '../kind.js';
import { isGoldenActor } from '../template/golden.js';
import { isBeingUndone, upgradeOf } from './operation-kind.js';
import type { Result } from './progress.js';
import { isDueForUpgrade, pointBefore } from './upgrade.js';

/** For an upgrade: the records that are now under the names of its two templates. */
export type Templates = { from?: pb.TemplateRecord; to?: pb.TemplateRecord };

/** What an operation makes of an actor before it touches it. */
export type Verdict = 'due' | Result;

/** The actors that an operation goes through. An undo goes by what the upgrade did, whatever their labels are now. */
export function filterOf(operation: OperationRecord): pb.ActorFilter {
  const upgrade = upgradeOf(operation);
  if (isBeingUndone(operation)) return create(pb.ActorFilterSchema, { template: upgrade?.to });
  const filter = operation.spec?.filter ?? create(pb.ActorFilterSchema);
  return upgrade ? { ...filter, template: upgrade.from } : filter;
}

/** What a search says of the actor's row, said of its record. */
export function matches(filter: pb.ActorFilter, actor: ActorRecord): boolean {
  const { labelSelector, namePrefix, nameContains, states, template, worker } = filter;
  const { name } = identityOf(actor);
  return (
    labelFilter(labelSelector)(actor.labels) &&
    name.startsWith(namePrefix) &&
    name.includes(nameContains) &&
    (states.length === 0 || states.includes(actor.state)) &&
    (!template || formatRef(template) === formatRef(present(actor.template?.metadata))) &&
    (!worker || worker === holderOf(actor))
  );
}

/** Whether an actor that matches is any of the operation's business. One that is younger than it is not. */
export function concerns(operation: OperationRecord, actor: ActorRecord): boolean {
  if (isBeingUndone(operation)) return pointBefore(operation, actor) !== undefined;
  const createdAt = ({ metadata }: ActorRecord | OperationRecord): number =>
    timestampMs(present(metadata?.createTime));
  return !isGoldenActor(actor) && createdAt(actor) <= createdAt(operation);
}

export function verdictOn(operation: OperationRecord, actor: ActorRecord, templates: Templates): Verdict {
  try {
    return isDue(operation, actor, templates) ? 'due' : { is: 'unchanged' };
  } catch (error) {
    if (!(error instanceof TorporError)) throw error;
    return { is: 'skipped', why: error };
  }
}

/** The verb's own decider says what the state forbids. An actor between two states is judged again afterwards. */
function isDue(operation: OperationRecord, actor: ActorRecord, templates: Templates): boolean {
  const { action } = present(operation.spec);
  const command = { operationId: '' };
  if (actor.state === ActorState.DELETING) return action.case === 'delete';
  if (action.case === 'label') return relabel(actor, action.value).length > 0;
  if (action.case === 'hold') return actors.hold(actor, action.value.reason).length > 0;
  if (action.case === 'release') return actors.release(actor).length > 0;
  if (action.case === 'upgrade') return isDueForUpgrade(operation, actor, templates);
  if (action.case === 'deleteStack') throw new Error("A stack's deletion goes through no filter.");
  if (actor.operation) return true;
  switch (action.case) {
    case 'resume':
      return (
        actors.resume(actor, { ...command, cause: pb.WakeCause.COMMAND }).length > 0 || actors.isAsleep(actor)
      );
    case 'revert':
      return actor.state !== ActorState.SUSPENDED;
    case 'delete':
      return actors.deleteActor(actor, { ...command, anyState: action.value.anyState }).length > 0;
    default: {
      const { suspend, pause, restart } = actors;
      return { suspend, pause, restart }[present(action.case)](actor, command).length > 0;
    }
  }
}
