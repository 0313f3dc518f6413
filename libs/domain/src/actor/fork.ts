import { create } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { checkNameIsFree, isVisible, preconditionFailed } from '../failures.js';
import { formatRef, type Identity, identityOf, present, type Ref } from '../kind.js';
import { pointRef } from '../timeline/point-kind.js';
import { type ActorEvent, actorKind } from './actor-kind.js';

export type ForkCommand = {
  /** Of the new actor. */
  identity: Identity;
  source: pb.ActorRecord;
  from: pb.PointRecord;
  requestId: string;
  egressPolicyUid: string;
};

/** The new actor has the point's snapshot and template, and the source's present settings and egress policy. */
export function reserveFork(current: pb.ActorRecord | undefined, command: ForkCommand): ActorEvent[] {
  const { source, from, requestId } = command;
  const point = present(from.point).id;
  checkNameOfFork(current, source, point);
  if (current) return [];

  const { snapshot, golden, template, templateSettings, imagesToPull, bootsAfresh } = present(from.content);
  const metadata = create(pb.ResourceMetadataSchema, command.identity);
  const { workerSelector, settings, egressPolicy } = source;
  const actorTemplate = from.point?.template;
  return [
    create(pb.ActorReservedSchema, {
      actor: { metadata, actorTemplate, workerSelector },
      template,
      templateSettings,
      imagesToPull,
      snapshot,
      golden,
    }),
    create(pb.ActorForkedSchema, { sourceName: from.actorName, sourceUid: from.actorUid, point, requestId }),
    // A volume serves one actor.
    settings && create(pb.ActorSettingsAppliedSchema, { settings: { ...settings, metadata, volumes: [] } }),
    egressPolicy &&
      create(pb.ActorEgressPolicySetSchema, { uid: command.egressPolicyUid, rules: egressPolicy.rules }),
    bootsAfresh ? create(pb.ActorRestartRequestedSchema) : undefined,
  ].filter((event) => event !== undefined);
}

/** A name may be taken only by a fork of that very point, which an earlier try has made. */
export function checkNameOfFork(
  current: pb.ActorRecord | undefined,
  source: pb.ActorRecord,
  point: string | undefined,
): void {
  const origin = current?.timeline?.origin;
  if (!current || origin?.sourceUid !== identityOf(source).uid) checkNameIsFree(actorKind, current);
  else if (origin.point !== point) {
    throw new TorporError({
      code: 'ALREADY_EXISTS',
      reason: 'ALREADY_EXISTS',
      message:
        `The actor "${formatRef(identityOf(current))}" exists already, as a fork of point ${origin.point}. ` +
        `Choose another name, or fork at that point (--at ${origin.point}) to make only those that are missing.`,
    });
  }
}

/** The point that an earlier try of the request took, by the actors that have its names. */
export function pointOfRequest(
  named: (pb.ActorRecord | undefined)[],
  source: pb.ActorRecord,
  requestId: string,
): string | undefined {
  return named
    .map((actor) => actor?.timeline?.origin)
    .find(
      (origin) => requestId && origin?.requestId === requestId && origin.sourceUid === source.metadata?.uid,
    )?.point;
}

/** The point that an actor was forked from, if it was. */
export function originOf(actor: pb.ActorRecord): Ref | undefined {
  const origin = actor.timeline?.origin;
  return origin && pointRef({ atespace: identityOf(actor).atespace, uid: origin.sourceUid }, origin.point);
}

/** A point that is gone by now may have been collected before the fork held its data. */
export const refusalOfOrigin = (point: pb.PointRecord | undefined): TorporError | undefined =>
  isVisible(point)
    ? undefined
    : preconditionFailed(
        'POINT_COLLECTED',
        'The point that the fork was to start from has just been deleted.',
      );
