import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import type { ActorEvent } from '../actor/actor-kind.js';
import { actorView } from '../actor/actor-view.js';
import { cannot } from '../actor/refusals.js';
import { preconditionFailed } from '../failures.js';

export type Labels = Record<string, string>;

const labelLimit = 32;

export const sameLabels = (one: Labels, other: Labels): boolean =>
  Object.keys(one).length === Object.keys(other).length &&
  Object.entries(one).every(([key, value]) => other[key] === value);

export function relabel(actor: pb.ActorRecord, { set, remove, replace }: pb.LabelChange): ActorEvent[] {
  const kept = Object.entries(actor.labels).filter(([key]) => !replace && !remove.includes(key));
  const labels = { ...Object.fromEntries(kept), ...set };
  const count = Object.keys(labels).length;
  if (count > labelLimit) {
    throw preconditionFailed(
      'TOO_MANY_LABELS',
      `${cannot('update', actor)}: it would have ${count} labels, and may have ${labelLimit}. Remove some.`,
    );
  }
  return sameLabels(actor.labels, labels) ? [] : [create(pb.ActorLabelsChangedSchema, { labels })];
}

/** The events that reserve an actor, so that it has these labels from the start. */
export const withLabels = (events: ActorEvent[], labels: Labels): ActorEvent[] =>
  events.map((event) => (event.$typeName === 'torpor.v1.ActorReserved' ? { ...event, labels } : event));

export const labeled = (actor: pb.Actor, labels: Labels = {}): pb.LabeledActor => ({
  ...actor,
  $typeName: 'torpor.v1.LabeledActor',
  labels,
});

export const unlabeled = ({ labels: _, ...actor }: pb.LabeledActor): pb.Actor => ({
  ...actor,
  $typeName: 'ateapi.Actor',
});

export const labeledView = (actor: pb.ActorRecord): pb.LabeledActor =>
  labeled(actorView(actor), actor.labels);
