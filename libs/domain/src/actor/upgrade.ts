import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, PointCause } from '#protocol';
import { present } from '../kind.js';
import type { ActorEvent } from './actor-kind.js';
import { checkRoomForPoint, keepPoint, lastPointAmong, type PointCommand } from './points.js';
import { wrongState } from './refusals.js';
import { suspend } from './verbs.js';

// The point and the new template come in one commit, so there is never one without the other. For an actor that
// is on a worker, that is the commit which ends its suspend, so no request can wake it on the old template.

export function upgrade(
  actor: ActorRecord,
  intent: pb.ActorUpgradeStarted,
  command: { operationId: string },
): ActorEvent[] {
  if (actor.operation) throw wrongState('update', actor);
  if (actor.state === ActorState.SUSPENDED)
    return upgraded(actor, intent, keepPoint(actor, pointOfUpgrade(intent)));
  checkRoomForPoint('update', actor);
  return [...suspend(actor, command), intent];
}

export const pointOfUpgrade = ({ note, principal }: pb.ActorUpgradeStarted): PointCommand => ({
  cause: PointCause.UPGRADE,
  name: 'before-upgrade',
  note,
  principal,
});

/** `keeping` ends with the point. */
export const upgraded = (
  { epoch }: ActorRecord,
  { operationUid, change }: pb.ActorUpgradeStarted,
  keeping: ActorEvent[],
): ActorEvent[] => [
  ...keeping,
  present(change),
  create(pb.ActorUpgradedSchema, { operationUid, point: lastPointAmong(keeping), epoch }),
];

export const hasWokenSinceUpgrade = ({ epoch, upgrades }: ActorRecord): boolean =>
  epoch > (upgrades.at(-1)?.epoch ?? 0);

/** The new program may have written to its volumes, which the old one's caches and offsets would then corrupt. */
export const bootsAfreshOnUndo = (actor: ActorRecord): boolean =>
  actor.volumes.length > 0 && hasWokenSinceUpgrade(actor);
