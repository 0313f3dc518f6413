import { create, type MessageShape } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, PointCause, SnapshotContentScope } from '#protocol';
import { present, refOf } from '../kind.js';
import { contentOf } from '../timeline/content.js';
import { automaticCauses } from '../timeline/points.js';
import { currentSnapshot, startPlanOf } from './start-plan.js';

// What the events of an actor's points, rewinds and forks do to its record.

export const timelineEventSchemas = [
  pb.ActorPointKeptSchema,
  pb.ActorPointFiledSchema,
  pb.ActorRewindStartedSchema,
  pb.ActorRewoundSchema,
  pb.ActorRewindAbortedSchema,
  pb.ActorForkedSchema,
  pb.ActorTemplateSettingsRefreshedSchema,
] as const;

type TimelineEvent = MessageShape<(typeof timelineEventSchemas)[number]>;

const typeNames = new Set<string>(timelineEventSchemas.map(({ typeName }) => typeName));

export const isTimelineEvent = (event: { $typeName: string }): event is TimelineEvent =>
  typeNames.has(event.$typeName);

export function afterTimelineEvent(actor: ActorRecord, event: TimelineEvent, time: Timestamp): ActorRecord {
  const timeline = actor.timeline ?? create(pb.ActorTimelineSchema);
  switch (event.$typeName) {
    case 'torpor.v1.ActorPointKept': {
      const kept = { point: pointOf(actor, event, time), content: contentOf(actor) };
      const unfiled = [...timeline.unfiled, create(pb.UnfiledPointSchema, kept)];
      const hadAutomatic = timeline.hadAutomatic || automaticCauses.includes(event.cause);
      return {
        ...actor,
        timeline: { ...timeline, ...baseOf(kept), count: Number(event.id), unfiled, hadAutomatic },
      };
    }
    case 'torpor.v1.ActorPointFiled': {
      const unfiled = timeline.unfiled.filter(({ point }) => point?.id !== event.id);
      return { ...actor, timeline: { ...timeline, unfiled } };
    }
    case 'torpor.v1.ActorRewindStarted': {
      if (actor.operation) return { ...actor, operation: { ...actor.operation, rewind: event } };
      const operation = create(pb.OperationSchema, { id: event.operationId, startTime: time, rewind: event });
      return { ...actor, state: ActorState.REVERTING, stateTime: time, operation };
    }
    case 'torpor.v1.ActorRewound': {
      const { requestId, point, undoPoint } = event;
      const lastRewind = create(pb.LastRewindSchema, { requestId, point, undoPoint });
      return {
        ...returnedTo(ended(actor, time), present(event.content)),
        timeline: { ...timeline, ...baseOf(event), lastRewind },
      };
    }
    case 'torpor.v1.ActorRewindAborted':
      return ended(actor, time, event.failure);
    case 'torpor.v1.ActorForked':
      return { ...actor, timeline: { ...timeline, origin: event } };
    case 'torpor.v1.ActorTemplateSettingsRefreshed':
      return { ...actor, templateSettings: event.templateSettings };
  }
}

function pointOf(actor: ActorRecord, kept: pb.ActorPointKept, now: Timestamp): pb.Point {
  const { id, cause, sleepCause, name, note, principal } = kept;
  const template = present(actor.template?.metadata);
  const snapshot = currentSnapshot(actor);
  const { memory } = startPlanOf({ ...actor, capture: undefined, bootsAfresh: contentOf(actor).bootsAfresh });
  const hasOwnMemory = memory?.snapshotId === snapshot?.id;
  return create(pb.PointSchema, {
    id,
    cause,
    sleepCause,
    name,
    note,
    principal,
    time: cause === PointCause.EARLIER ? actor.snapshotTime : now,
    template: refOf(template),
    templateUid: template.uid,
    scope: snapshot && (hasOwnMemory ? SnapshotContentScope.FULL : SnapshotContentScope.DATA),
    bytes: snapshot?.bytes,
    writtenBytes: actor.timeline?.baseSnapshotId === snapshot?.id ? 0n : actor.snapshot?.writtenBytes,
  });
}

const baseOf = ({
  point,
  content,
}: {
  point?: pb.Point;
  content?: pb.PointContent;
}): Pick<pb.ActorTimeline, 'basePoint' | 'baseSnapshotId'> => ({
  basePoint: present(point).id,
  baseSnapshotId: content?.snapshot?.id ?? '',
});

/** The operation has ended already if it was a suspend. */
function ended(actor: ActorRecord, stateTime: Timestamp, failure?: pb.OperationFailure): ActorRecord {
  const operationId = actor.operation?.id ?? actor.outcome?.operationId;
  return {
    ...actor,
    state: failure && actor.crash ? ActorState.CRASHED : ActorState.SUSPENDED,
    stateTime,
    operation: undefined,
    outcome: create(pb.OutcomeSchema, { operationId, failure, sleepCause: pb.SleepCause.REWIND }),
  };
}

function returnedTo(actor: ActorRecord, content: pb.PointContent): ActorRecord {
  const { snapshot, snapshotTime, golden, template, imagesToPull, bootsAfresh, upgrades } = content;
  const staysPinned = template?.metadata?.uid === actor.template?.metadata?.uid;
  return {
    ...actor,
    snapshot,
    snapshotTime,
    golden,
    template,
    imagesToPull,
    bootsAfresh,
    upgrades,
    // Settings are not rewound.
    templateSettings: staysPinned ? actor.templateSettings : content.templateSettings,
    capture: undefined,
    crash: undefined,
    crashReason: '',
    keptConnections: undefined,
    recoveries: 0,
    unfitCpus: [],
  };
}
