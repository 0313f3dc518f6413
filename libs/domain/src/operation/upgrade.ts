import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, type OperationRecord } from '#protocol';
import type { ActorEvent } from '../actor/actor-kind.js';
import * as actors from '../actor/deciders.js';
import { isVisible, preconditionFailed } from '../failures.js';
import { formatRef, identityOf, present } from '../kind.js';
import { canariesWanted, isBeingUndone, upgradeOf } from './operation-kind.js';
import type { Templates } from './verdicts.js';

/** The id of the point from before this upgrade, if it was the last to move the actor and that is still there. */
export function pointBefore(operation: OperationRecord, actor: ActorRecord): string | undefined {
  if (actor.template?.metadata?.uid !== operation.templateUid) return undefined;
  const last = actor.upgrades.at(-1);
  return last?.operationUid === identityOf(operation).uid ? last.point : undefined;
}

/** An upgrade is to the template that had the name at its start. */
export function checkTarget(operation: OperationRecord, { to }: Templates): void {
  const upgrade = upgradeOf(operation);
  if (!upgrade || isBeingUndone(operation)) return;
  if (isVisible(to) && to.metadata?.uid === operation.templateUid) return;
  throw preconditionFailed(
    'TEMPLATE_MISSING',
    `The template "${formatRef(present(upgrade.to))}" has been deleted since the upgrade began. Undo it, or start another.`,
  );
}

/** Throws what would keep the actor from being moved. */
export function isDueForUpgrade(
  operation: OperationRecord,
  actor: ActorRecord,
  { from, to }: Templates,
): boolean {
  if (isBeingUndone(operation)) return pointBefore(operation, actor) !== undefined;
  if (actor.template?.metadata?.uid === operation.templateUid) return false;
  actors.checkCompatible(actor, present(to), from);
  if (actor.state === ActorState.CRASHED) throw actors.wrongState('update', actor);
  if (!actor.operation) actors.suspend(actor, { operationId: '' });
  // It would be moved unproved, or could not be woken again.
  if (canariesWanted(operation) > 0 || actor.placement) actors.checkNotHeld('update', actor);
  return true;
}

export function move(
  operation: OperationRecord,
  actor: ActorRecord,
  { from, to }: Templates,
  command: { operationId: string },
): ActorEvent[] {
  if (actor.template?.metadata?.uid === operation.templateUid) return [];
  const template = present(to);
  actors.checkCompatible(actor, template, from);
  const { name, uid } = identityOf(operation);
  const intent = create(pb.ActorUpgradeStartedSchema, {
    operationUid: uid,
    change: actors.pin(template),
    note: `Before the upgrade to ${formatRef(identityOf(template))} (${name})`,
    principal: present(operation.mandate).principal,
  });
  return actors.upgrade(actor, intent, command);
}
