import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';

/** Where a resume takes the actor's memory and its durable directories from. With neither, it boots empty. */
export type StartPlan = { memory?: pb.SavedState; volumes?: pb.SavedState };

export function startPlanOf({ capture, snapshot, template }: pb.ActorRecord): StartPlan {
  if (capture) return planFrom({ case: 'captureId', value: capture.id }, capture.scope);
  if (!snapshot) return {};
  // Memory belongs to the program that made it, so under another template only the directories carry over.
  const scope =
    snapshot.templateUid === template?.metadata?.uid ? snapshot.scope : pb.SnapshotContentScope.DATA;
  return planFrom({ case: 'snapshotId', value: snapshot.id }, scope);
}

function planFrom(source: pb.SavedState['source'], scope: pb.SnapshotContentScope): StartPlan {
  const saved = create(pb.SavedStateSchema, { source });
  return scope === pb.SnapshotContentScope.FULL ? { memory: saved, volumes: saved } : { volumes: saved };
}
