import { create } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { PointCause } from '#protocol';
import { preconditionFailed } from '../failures.js';
import { formatRef, identityOf, present } from '../kind.js';
import { type PointEvent, pointRef } from './point-kind.js';

// The life of a point's own record.

export function reserve(
  current: pb.PointRecord | undefined,
  { actor, unfiled, uid }: { actor: pb.ActorRecord; unfiled: pb.UnfiledPoint; uid: string },
): PointEvent[] {
  if (current) return [];
  const { point, content } = unfiled;
  const owner = identityOf(actor);
  const metadata = { ...pointRef(owner, present(point).id), uid };
  return [
    create(pb.PointReservedSchema, { metadata, actorName: owner.name, actorUid: owner.uid, point, content }),
  ];
}

/**
 * `actor` is read after the reservation. It lets go of a point only once that is confirmed, so a reservation
 * of one that it no longer carries is a late repeat, whose data may be gone.
 */
export function settle(record: pb.PointRecord, actor: pb.ActorRecord | undefined): PointEvent[] {
  if (!record.pending) return [];
  const isCarried =
    actor?.state !== pb.ActorState.DELETING &&
    actor?.timeline?.unfiled.some(({ point }) => point?.id === record.point?.id);
  return [isCarried ? create(pb.PointFiledSchema) : create(pb.PointDeletedSchema)];
}

export const deletePoint = (): PointEvent[] => [create(pb.PointDeletedSchema)];

/** How many an actor keeps of each sort. Only a newer one of the same sort pushes a point out. */
const limits = { named: 32, unnamed: 32, rewind: 8, fork: 8, upgrade: 8 };

/** Those of the points that `keepSnapshots` keeps. */
export const automaticCauses = [PointCause.SUSPEND, PointCause.PERIODIC, PointCause.EARLIER];

type Sort = keyof typeof limits | 'automatic';

/** The points that are past their limits. `all` is oldest first. */
export function surplusOf(all: pb.Point[], keepSnapshots: number): pb.Point[] {
  // The newest automatic one is the actor's last snapshot, and not an earlier one.
  const room: Record<Sort, number> = { ...limits, automatic: keepSnapshots && keepSnapshots + 1 };
  return all.toReversed().filter((point) => --room[sortOf(point, all)] < 0);
}

function sortOf(point: pb.Point, all: pb.Point[]): Sort {
  switch (point.cause) {
    case PointCause.CHECKPOINT:
      return point.name && newestNamed(all, point.name) === point ? 'named' : 'unnamed';
    case PointCause.REWIND:
      return 'rewind';
    case PointCause.FORK:
      return 'fork';
    case PointCause.UPGRADE:
      return 'upgrade';
    default:
      return 'automatic';
  }
}

export const isId = (idOrName: string): boolean => /^\d+$/.test(idOrName);

export const newestNamed = (all: pb.Point[], name: string): pb.Point | undefined =>
  all.findLast((point) => point.name === name);

/** Tells a point that has been collected from one that there never was. */
export function missing(actor: pb.ActorRecord, idOrName: string): TorporError {
  const name = formatRef(identityOf(actor));
  const wayOut = `\`torpor history ${name}\` lists those that are kept.`;
  if (/^[1-9]\d*$/.test(idOrName) && Number(idOrName) <= (actor.timeline?.count ?? 0)) {
    return preconditionFailed(
      'POINT_COLLECTED',
      `Point ${idOrName} of the actor "${name}" is no longer kept, and its data has been collected. ${wayOut}`,
    );
  }
  return new TorporError({
    code: 'NOT_FOUND',
    reason: 'POINT_NOT_FOUND',
    message: `The actor "${name}" has no point "${idOrName}". ${wayOut}`,
  });
}
