import { create, equals } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState } from '#protocol';
import { preconditionFailed } from '../failures.js';
import { formatRef, identityOf, present } from '../kind.js';
import { isGoldenActor } from '../template/golden.js';
import { checkCapacity } from './capacity.js';
import type { Offer } from './definition.js';
import { isPortable } from './drivers.js';
import { externalVolumesOf, ownVolumeName } from './own-volumes.js';
import * as storageClasses from './storage-classes.js';

// The actor's side: which volumes it is to have, and which it has.

/** The volume for one `external_volume_template`. `uid` is empty for the actor's own, which is made if need be. */
export type Wish = { mount: string; name: string; uid: string; template: pb.ExternalVolumeTemplate };

/** A golden build gets directories that go with it. */
export const usesVolumes = (actor: ActorRecord): boolean =>
  actor.volumes.length > 0 || (externalVolumesOf(actor).length > 0 && !isGoldenActor(actor));

export function wishesOf(actor: ActorRecord): Wish[] {
  return externalVolumesOf(actor).map(({ name: mount, externalVolumeTemplate }) => {
    const choice = actor.settings?.volumes.find(({ name }) => name === mount);
    const template = present(externalVolumeTemplate);
    return {
      mount,
      template,
      name: choice?.volume ?? ownVolumeName(actor, mount),
      uid: choice?.volumeUid ?? '',
    };
  });
}

export const fulfils = (binding: pb.VolumeBinding | undefined, { mount, name, uid }: Wish): boolean =>
  binding?.name === mount && binding.volume === name && (!uid || binding.volumeUid === uid);

export function hasItsVolumes(actor: ActorRecord): boolean {
  const wishes = wishesOf(actor);
  return (
    wishes.length === actor.volumes.length && wishes.every((wish, at) => fulfils(actor.volumes[at], wish))
  );
}

/** No sandbox or capture of it counts on its present volumes. */
export const mayRebind = ({ state }: ActorRecord): boolean =>
  state === ActorState.SUSPENDED || state === ActorState.CRASHED;

export function bind(actor: ActorRecord, volumes: pb.VolumeBinding[]): pb.ActorVolumesBound[] {
  const [bound, before] = [volumes, actor.volumes].map((each) =>
    create(pb.ActorVolumesBoundSchema, { volumes: each }),
  );
  const isNews = !equals(pb.ActorVolumesBoundSchema, present(bound), present(before));
  return isNews && mayRebind(actor) && hasItsVolumes({ ...actor, volumes }) ? [present(bound)] : [];
}

/** For settings that are about to take the place of the actor's. */
export function checkChoices(actor: ActorRecord, choices: pb.VolumeChoice[]): void {
  const keyOf = (all: pb.VolumeChoice[] = []): string =>
    String(all.map(({ name, volumeUid }) => `${name}=${volumeUid}`).sort());
  if (keyOf(choices) === keyOf(actor.settings?.volumes)) return;
  const mounts = externalVolumesOf(actor).map(({ name }) => name);
  const stray = choices.find(({ name }) => !mounts.includes(name));
  if (stray) {
    throw preconditionFailed(
      'NO_SUCH_EXTERNAL_VOLUME',
      `settings.volumes: the actor's template has no external volume "${stray.name}". It has: ${mounts.join(', ') || 'none'}.`,
    );
  }
  const unchosen = mounts.filter((mount) => !choices.some(({ name }) => name === mount));
  const taken = unchosen.find((mount) =>
    choices.some(({ volume }) => volume === ownVolumeName(actor, mount)),
  );
  if (taken) {
    throw preconditionFailed(
      'VOLUME_IN_USE',
      `settings.volumes: "${ownVolumeName(actor, taken)}" is the actor's own for "${taken}". Choose another volume for that too.`,
    );
  }
  if (mayRebind(actor)) return;
  const state = ActorState[actor.state];
  throw preconditionFailed(
    `ACTOR_${state}`,
    `The volumes of the actor "${formatRef(identityOf(actor))}" cannot change while it is ${state}. Suspend it first.`,
  );
}

export function checkCanBeCreated(
  { sourceTag }: pb.Actor,
  { volumes }: pb.ActorTemplate,
  offer?: Offer,
): void {
  for (const { name, externalVolumeTemplate: wanted } of volumes) {
    if (!wanted) continue;
    if (sourceTag) {
      throw preconditionFailed(
        'TAG_WITH_EXTERNAL_VOLUMES',
        `source_tag: a tag has nothing of the template's external volume "${name}". Create the actor without ` +
          'one, and give it a volume that is restored from a volume snapshot.',
      );
    }
    const { classes, ceilingBytes } = present(offer);
    const path = `actor_template: its volume "${name}"`;
    const storageClass = storageClasses.named(classes, wanted.storageClassName, path);
    checkCapacity(
      `actor_template: the capacity of its volume "${name}"`,
      wanted.capacity,
      storageClass,
      ceilingBytes,
    );
  }
}

/** The volume that ties an actor with all of these to a worker, if one does. */
export function pinAmong(volumes: pb.VolumeRecord[]): { volume: string; worker: string } | undefined {
  const [pin, ...others] = volumes.flatMap((volume) => {
    const worker = volume.provisioned ? volume.stay?.worker : volume.spec?.worker;
    return worker && !isPortable(volume) ? { volume: identityOf(volume).name, worker } : [];
  });
  const other = others.find(({ worker }) => worker !== pin?.worker);
  if (!pin || !other) return pin;
  throw preconditionFailed(
    'VOLUMES_APART',
    `The volume "${pin.volume}" lies on the worker "${pin.worker}" and "${other.volume}" on "${other.worker}", ` +
      'so no actor can mount both. Choose another for one of them.',
  );
}

export const actorVolumesView = (actor: ActorRecord): pb.ExternalVolume[] =>
  externalVolumesOf(actor).map(({ name }) => {
    const binding = actor.volumes.find((each) => each.name === name);
    const { PENDING, CREATED, DELETING } = pb.ExternalVolume_Status;
    const status = binding ? CREATED : PENDING;
    return create(pb.ExternalVolumeSchema, {
      volumeName: name,
      storageVolumeId: binding?.volumeUid,
      volumeType: binding?.driver,
      status: actor.state === ActorState.DELETING ? DELETING : status,
      volumeContext: binding && { volume: binding.volume },
    });
  });
