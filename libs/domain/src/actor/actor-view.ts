import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { identityOf, present, refOf } from '../kind.js';
import { actorVolumesView } from '../volume/bindings.js';
import { currentSnapshot } from './start-plan.js';

/** A name that the API shows for a snapshot, below the storage location of the actor's template. */
export function storageUri(actor: pb.ActorRecord, path: string): string {
  const location = present(actor.template?.snapshotConfig).storageLocation.replace(/\/+$/, '');
  return `${location}/atespaces/${identityOf(actor).atespace}/${path}`;
}

export const snapshotUri = (actor: pb.ActorRecord, snapshotId: string): string =>
  storageUri(actor, `actors/${identityOf(actor).uid}/snapshots/${snapshotId}`);

export const snapshotView = ({ uri, scope, templateUid }: pb.StoredSnapshot): pb.ExternalSnapshot =>
  create(pb.ExternalSnapshotSchema, { snapshotUri: uri, contentScope: scope, actorTemplateUid: templateUid });

export function actorView(actor: pb.ActorRecord): pb.Actor {
  const { state, operation, capture } = actor;
  const snapshot = currentSnapshot(actor);
  return create(pb.ActorSchema, {
    metadata: actor.metadata,
    actorTemplate: refOf(actor.template?.metadata),
    workerSelector: actor.workerSelector,
    sourceTag: actor.sourceTag,
    status: {
      state,
      workerAssignment: actor.placement?.assignment,
      inProgressSnapshotUri:
        state === pb.ActorState.SUSPENDING ? snapshotUri(actor, present(operation).id) : '',
      inProgressLocalSnapshotName: state === pb.ActorState.PAUSING ? present(operation).id : '',
      externalSnapshot: snapshot && snapshotView(snapshot),
      localSnapshot: capture && {
        snapshotName: capture.id,
        nodeVmsWithLocalSnapshots: [capture.node],
        contentScope: capture.scope,
      },
      actorVolumes: actorVolumesView(actor),
      crash: actor.crash,
    },
  });
}

export function assignmentView(actor: pb.ActorRecord): pb.ActorAssignment {
  const { uid } = identityOf(actor);
  return create(pb.ActorAssignmentSchema, {
    metadata: { ...present(actor.metadata), atespace: '', name: uid },
    actor: refOf(actor.metadata),
    actorUid: uid,
    actorTemplateRef: refOf(actor.template?.metadata),
    resources: actor.template?.resources,
  });
}
