import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { present } from '../kind.js';

const { FULL, DATA } = pb.SnapshotContentScope;

/** Where a resume takes the actor's memory and its durable directories from. With neither, it boots empty. */
export type StartPlan = { memory?: pb.SavedState; volumes?: pb.SavedState };

/** Clones share their random state, so by default a golden snapshot is not shared across atespaces. */
function startsFromGolden({ settings, templateSettings, metadata, template }: pb.ActorRecord): boolean {
  // The golden snapshot's program started up over other volumes than this actor's.
  if (template?.volumes.some(({ externalVolumeTemplate }) => externalVolumeTemplate)) return false;
  const start = settings?.start || templateSettings?.start;
  return start ? start === 'golden' : metadata?.atespace === template?.metadata?.atespace;
}

/** The snapshot that the actor would wake from, its own or a borrowed one. */
export const currentSnapshot = (actor: pb.ActorRecord): pb.StoredSnapshot | undefined =>
  actor.snapshot ?? (startsFromGolden(actor) ? actor.golden : undefined);

export const takesMemoryFromGolden = ({ template }: pb.ActorRecord): boolean =>
  template?.snapshotConfig?.onResume?.fromData === pb.ResumeSource.GOLDEN;

/** Whether its next resume puts its durable directories under the golden snapshot's memory. */
export function resumesOntoGolden(actor: pb.ActorRecord): boolean {
  const { capture, snapshot } = actor;
  const hasDataOnly = capture
    ? capture.scope === DATA
    : snapshot?.scope === DATA && isOfItsTemplate(actor, snapshot);
  return hasDataOnly && !actor.bootsAfresh && takesMemoryFromGolden(actor) && startsFromGolden(actor);
}

export function startPlanOf(actor: pb.ActorRecord): StartPlan {
  const { capture, golden } = actor;
  const snapshot = currentSnapshot(actor);
  if (!capture && !snapshot) return {};
  const volumes = capture
    ? create(pb.SavedStateSchema, { captureId: capture.id })
    : savedStateOf(present(snapshot));
  // Memory belongs to the program that made it, so under another template only the directories carry over.
  const hasMemory = capture
    ? capture.scope === FULL
    : snapshot?.scope === FULL && isOfItsTemplate(actor, snapshot);
  if (hasMemory && !actor.bootsAfresh) return { memory: volumes, volumes };
  return golden && resumesOntoGolden(actor) ? { memory: savedStateOf(golden), volumes } : { volumes };
}

/** What a suspend or a checkpoint is to save. */
export const commitScopeOf = (actor: pb.ActorRecord): pb.SnapshotContentScope =>
  actor.bootsAfresh ? DATA : present(actor.template?.snapshotConfig).onCommit;

export const hasDurableDirectory = ({ template }: pb.ActorRecord): boolean =>
  present(template).volumes.some(({ durableDir }) => durableDir);

const isOfItsTemplate = ({ template }: pb.ActorRecord, snapshot: pb.StoredSnapshot): boolean =>
  snapshot.templateUid === template?.metadata?.uid;

const savedStateOf = ({ id, store, keyIds }: pb.StoredSnapshot): pb.SavedState =>
  create(pb.SavedStateSchema, { snapshotId: id, store, keyIds });
