import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState } from '#protocol';
import { ingressDiffers } from '../ingress-settings.js';
import { type Kind, present, unexpectedEvent } from '../kind.js';
import { contentsCarriedBy, holdsOfContent } from '../timeline/content.js';
import { formerVolumesAfter } from '../volume/own-volumes.js';
import { egressPolicyAfter } from './egress.js';
import { afterLifecycleEvent, lifecycleEventSchemas } from './lifecycle-events.js';
import { countingSetback } from './setbacks.js';
import { uploadIdOf } from './snapshot-keys.js';
import { currentSnapshot } from './start-plan.js';
import { afterTimelineEvent, isTimelineEvent, timelineEventSchemas } from './timeline-events.js';

const eventSchemas = [
  pb.ActorReservedSchema,
  pb.ActorCreatedSchema,
  pb.ActorCreationUndoneSchema,
  pb.ActorLabelsChangedSchema,
  pb.ActorUpgradeStartedSchema,
  pb.ActorUpgradedSchema,
  pb.ActorSelectorChangedSchema,
  pb.ActorTemplateChangedSchema,
  pb.ActorSettingsAppliedSchema,
  pb.ActorSettingsRemovedSchema,
  pb.ActorEgressPolicySetSchema,
  pb.ActorEgressPolicyRemovedSchema,
  pb.ActorGoldenPinnedSchema,
  pb.ActorVolumesBoundSchema,
  pb.ActorHeldSchema,
  pb.ActorReleasedSchema,
  ...lifecycleEventSchemas,
  ...timelineEventSchemas,
  pb.ActorDeletedSchema,
] as const;

const undoableUpgrades = 3;

export type ActorEvent = MessageShape<(typeof eventSchemas)[number]>;

export const actorKind: Kind<ActorRecord, ActorEvent> = {
  name: 'actor',
  owner: 'atespace',
  stateSchema: pb.ActorRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.ActorReserved') throw unexpectedEvent(event);
    const { metadata, workerSelector, sourceTag } = present(event.actor);
    return create(pb.ActorRecordSchema, {
      metadata,
      labels: event.labels,
      stack: event.stack,
      workerSelector,
      sourceTag,
      template: event.template,
      imagesToPull: event.imagesToPull,
      templateSettings: event.templateSettings,
      snapshot: event.snapshot,
      golden: event.golden,
      state: ActorState.SUSPENDED,
      pending: true,
    });
  },

  evolve(before, event, time) {
    const actor = countingSetback(before, event);
    if (isTimelineEvent(event)) return afterTimelineEvent(actor, event, time);
    switch (event.$typeName) {
      case 'torpor.v1.ActorReserved':
        throw unexpectedEvent(event);
      case 'torpor.v1.ActorCreated':
        return { ...actor, pending: false, stateTime: time };
      case 'torpor.v1.ActorUpgradeStarted':
        return { ...actor, operation: { ...present(actor.operation), upgrade: event } };
      case 'torpor.v1.ActorUpgraded':
        return { ...actor, upgrades: [...actor.upgrades, event].slice(-undoableUpgrades) };
      case 'torpor.v1.ActorLabelsChanged':
        return { ...actor, labels: event.labels };
      case 'torpor.v1.ActorSelectorChanged':
        return { ...actor, workerSelector: event.workerSelector };
      case 'torpor.v1.ActorTemplateChanged':
        return {
          ...actor,
          template: event.template,
          imagesToPull: event.imagesToPull,
          templateSettings: event.templateSettings,
          snapshot: currentSnapshot(actor),
          golden: undefined,
          unfitCpus: [],
        };
      case 'torpor.v1.ActorSettingsApplied':
        return { ...actor, settings: event.settings };
      case 'torpor.v1.ActorSettingsRemoved':
        return { ...actor, settings: undefined };
      case 'torpor.v1.ActorEgressPolicySet':
        return { ...actor, egressPolicy: egressPolicyAfter(actor, event, time) };
      case 'torpor.v1.ActorEgressPolicyRemoved':
        return { ...actor, egressPolicy: undefined };
      case 'torpor.v1.ActorGoldenPinned':
        return { ...actor, golden: event.golden };
      case 'torpor.v1.ActorVolumesBound':
        return { ...actor, volumes: event.volumes, formerVolumes: formerVolumesAfter(actor, event) };

      case 'torpor.v1.ActorHeld':
        return { ...actor, hold: create(pb.HoldSchema, { reason: event.reason, since: time }) };
      case 'torpor.v1.ActorReleased':
        return { ...actor, hold: undefined };
      case 'torpor.v1.ActorCreationUndone':
      case 'torpor.v1.ActorDeleted':
        return undefined;
      default:
        return afterLifecycleEvent(actor, event, time);
    }
  },

  holds(actor) {
    // The intent names its snapshot before the upload, so that a sweep spares the pieces as they arrive.
    const upload = uploadIdOf(actor);
    return [
      ...[actor, ...contentsCarriedBy(actor)].flatMap(holdsOfContent),
      ...(upload ? [pb.snapshotPrefix(upload)] : []),
    ];
  },

  // One that is gone can be reached by no route, however old.
  reroutes: (before, after) =>
    after !== undefined &&
    (ingressDiffers(before.settings, after.settings) ||
      before.template?.metadata?.uid !== after.template?.metadata?.uid),
};
