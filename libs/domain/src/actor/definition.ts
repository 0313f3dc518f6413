import { create, type DescMessage, equals, type MessageShape } from '@bufbuild/protobuf';
import type { TorporError } from '#errors';
import * as pb from '#protocol';
import { type ActorRecord, ActorState } from '#protocol';
import { checkGuards, immutable, isVisible, preconditionFailed } from '../failures.js';
import { formatRef, identityOf, present, type Ref, refOf } from '../kind.js';
import { checkChoices } from '../volume/bindings.js';
import { type ActorEvent, actorKind } from './actor-kind.js';
import { cannot } from './refusals.js';
import { changedSettings, isPinned } from './settings.js';

// What an actor is, as opposed to what it is doing.

export type UpdateCommand = {
  given: pb.Actor;
  /** The record now under the name that the update gives. */
  template: pb.TemplateRecord | undefined;
  /** The record now under the name of the actor's present template. */
  former: pb.TemplateRecord | undefined;
};

export function update(actor: ActorRecord, { given, template, former }: UpdateCommand): ActorEvent[] {
  checkGuards(actorKind, actor, given.metadata);
  if (!same(pb.ObjectRefSchema, actor.sourceTag, given.sourceTag)) throw immutable('actor.source_tag');
  const selectorChanged = create(pb.ActorSelectorChangedSchema, { workerSelector: given.workerSelector });
  const wanted = refOf(given.actorTemplate);
  const selectorStays = same(pb.SelectorSchema, actor.workerSelector, given.workerSelector);
  const namesAnother = formatRef(wanted) !== formatRef(refOf(actor.template?.metadata));
  // Taking up a template that was made again under its name discards the memory. So an update does that only
  // if it can mean nothing else.
  const wasMadeAgain = isVisible(template) && template.metadata?.uid !== actor.template?.metadata?.uid;
  const asksForRemake = wasMadeAgain && selectorStays && actor.state === ActorState.SUSPENDED;
  if (!namesAnother && !asksForRemake) return [selectorChanged];

  checkSuspended(actor);
  if (!isVisible(template)) throw templateMissing(wanted);
  checkCompatible(actor, template, former);
  return [create(pb.ActorTemplateChangedSchema, pin(template)), ...(selectorStays ? [] : [selectorChanged])];
}

function checkSuspended(actor: ActorRecord): void {
  if (actor.state === ActorState.SUSPENDED) return;
  throw preconditionFailed(
    `ACTOR_${ActorState[actor.state]}`,
    `${cannot('update', actor)}: its template can change only while it is SUSPENDED. Suspend it first.`,
  );
}

export function checkCompatible(
  actor: ActorRecord,
  template: pb.TemplateRecord,
  former: pb.TemplateRecord | undefined,
): void {
  const wanted = formatRef(identityOf(template));
  // Only naming another template, once the present one is deleted, may leave durable directories behind.
  const isFree = wanted !== formatRef(refOf(actor.template?.metadata)) && !isPinned(actor, former);
  const difference = isFree ? undefined : incompatibility(present(actor.template), present(template.spec));
  if (!difference) return;
  throw preconditionFailed(
    'TEMPLATE_INCOMPATIBLE',
    `${cannot('update', actor)}: the template "${wanted}" differs from its present one in ${difference}.`,
  );
}

export function applySettings(actor: ActorRecord, given: pb.ActorSettings): ActorEvent[] {
  const settings = changedSettings(actorKind, pb.ActorSettingsSchema, actor, given);
  checkChoices(actor, given.volumes);
  return settings ? [create(pb.ActorSettingsAppliedSchema, { settings })] : [];
}

export function removeSettings(actor: ActorRecord): ActorEvent[] {
  checkChoices(actor, []);
  return actor.settings ? [create(pb.ActorSettingsRemovedSchema)] : [];
}

export function pinGolden(actor: ActorRecord, golden: pb.StoredSnapshot | undefined): ActorEvent[] {
  const fits = !golden || golden.templateUid === actor.template?.metadata?.uid;
  return fits && actor.golden?.id !== golden?.id ? [create(pb.ActorGoldenPinnedSchema, { golden })] : [];
}

/** What an actor keeps of its template. */
export function pin(template: pb.TemplateRecord): {
  template: pb.ActorTemplate;
  templateSettings?: pb.TemplateSettings;
  imagesToPull: string[];
} {
  const metadata = create(pb.ResourceMetadataSchema, identityOf(template));
  return {
    template: { ...present(template.spec), metadata },
    templateSettings: template.settings,
    imagesToPull: template.imagesToPull,
  };
}

export function incompatibility(old: pb.ActorTemplate, next: pb.ActorTemplate): string | undefined {
  if (!same(pb.SandboxConfigSchema, old.sandboxConfig, next.sandboxConfig)) return 'sandbox_config';
  if (!sameList(pb.VolumeSchema, old.volumes, next.volumes)) return 'volumes';
  const remounted = next.containers.find(({ name, volumeMounts }) => {
    const earlier = old.containers.find((container) => container.name === name);
    return earlier && !sameList(pb.VolumeMountSchema, earlier.volumeMounts, volumeMounts);
  });
  return remounted && `the volume_mounts of the container "${remounted.name}"`;
}

const same = <Schema extends DescMessage>(
  schema: Schema,
  a?: MessageShape<Schema>,
  b?: MessageShape<Schema>,
): boolean => (a && b ? equals(schema, a, b) : a === b);

const sameList = <Schema extends DescMessage>(
  schema: Schema,
  a: MessageShape<Schema>[],
  b: MessageShape<Schema>[],
): boolean => a.length === b.length && a.every((item, index) => same(schema, item, b[index]));

export const templateMissing = (ref: Ref): TorporError =>
  preconditionFailed(
    'TEMPLATE_MISSING',
    `actor_template: there is no template "${formatRef(ref)}". Create it first.`,
  );
