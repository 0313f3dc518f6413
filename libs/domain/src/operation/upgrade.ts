import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, type OperationRecord } from '#protocol';
import type { ActorEvent } from '../actor/actor-kind.js';
import * as actors from '../actor/deciders.js';
import { isVisible, preconditionFailed } from '../failures.js';
import { formatRef, identityOf, present } from '../kind.js';
import { canariesWanted, isBeingUndone, upgradeOf } from './operation-kind.js';
import type { Templates } from './verdicts.js';

/** The id of the point from before this upgrade, if it moved the actor and that is still where it moved it. */
export function pointBefore(operation: OperationRecord, actor: ActorRecord): string | undefined {
  if (actor.template?.metadata?.uid !== operation.templateUid) return undefined;
  return actor.upgrades.findLast(({ operationUid }) => operationUid === operation.metadata?.uid)?.point;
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

/** Keeps the point and changes the template in one commit, so that there is never one without the other. */
export function move(operation: OperationRecord, actor: ActorRecord, { from, to }: Templates): ActorEvent[] {
  if (actor.template?.metadata?.uid === operation.templateUid) return [];
  const changed = actors.changeTemplate(actor, present(to), from);
  const { name, uid } = identityOf(operation);
  const note = `Before the upgrade to ${formatRef(identityOf(present(to)))}`;
  const { principal } = present(operation.mandate);
  return [
    ...actors.keepPoint(actor, {
      cause: pb.PointCause.UPGRADE,
      principal,
      name: 'before-upgrade',
      note: `${note} (${name})`,
    }),
    changed,
    create(pb.ActorUpgradedSchema, {
      operationUid: uid,
      point: actors.nextPointId(actor),
      epoch: actor.epoch,
    }),
  ];
}
