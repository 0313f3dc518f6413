import { create } from '@bufbuild/protobuf';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import {
  actorKind,
  actors,
  hasEvent,
  type Identity,
  identityOf,
  isVisible,
  preconditionFailed,
  present,
  refOf,
  volumeKind,
  volumes,
} from '#domain';
import { hasCode, hasReason, TorporError } from '#errors';
import { Reactions, Resources, type Target } from '#event-store';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, type VolumeRecord } from '#protocol';
import { boundTo, Stays, stopped } from './stays.js';
import { VolumeCreation } from './volume-creation.js';

export type Pin = ReturnType<typeof volumes.pinAmong>;

/** Gives actors the volumes that their templates and settings call for, and takes them back. */
@Injectable()
export class Bindings implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly creation: VolumeCreation,
    private readonly stays: Stays,
  ) {}

  /** The volume's half of the race with its actor: it is made or claimed first, and then the actor is read again. */
  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'check-volume-claims',
      kind: volumeKind,
      when: ({ events }) => hasEvent(events, 'VolumeCreated', 'VolumeClaimed'),
      run: async ({ state }) => {
        const named = state?.claim?.actor ?? state?.owner;
        if (named) await this.checkClaim(identityOf(present(state)), identityOf({ metadata: named }));
      },
    });
  }

  /** Readies the volumes of a sleeping actor for a wake. Gives the one that ties it to a worker, if any. */
  async prepare(actor: ActorRecord): Promise<Pin> {
    if (!volumes.usesVolumes(actor)) return undefined;
    // Its capture ties it to the worker that has its volumes.
    if (actor.capture) return undefined;
    const bound = await this.bind(actor);
    for (const volume of bound) {
      volumes.checkNotStalled(volume);
      await this.stays.vacate(volume, stopped(identityOf(actor).uid, actor));
    }
    return volumes.pinAmong(bound);
  }

  /** Gives the settings with the uids of the volumes that they choose, if the actor can have those. */
  async resolve(settings: pb.ActorSettings): Promise<pb.ActorSettings> {
    if (settings.volumes.length === 0) return settings;
    const actor = await this.resources.get(actorKind, refOf(settings.metadata));
    const { atespace } = identityOf(actor);
    const chosen: pb.VolumeChoice[] = [];
    for (const choice of settings.volumes) {
      const volume = await this.resources.find(volumeKind, { atespace, name: choice.volume });
      if (!isVisible(volume)) {
        const message = `settings.volumes: there is no volume "${atespace}/${choice.volume}". Create it first.`;
        throw preconditionFailed('VOLUME_MISSING', message);
      }
      volumes.checkIsFreeFor(volume, identityOf(actor));
      chosen.push({ ...choice, volumeUid: identityOf(volume).uid });
    }
    const resolved = { ...settings, volumes: chosen };
    volumes.pinAmong(await this.findAll(wishedBy({ ...actor, settings: resolved })));
    return resolved;
  }

  /** After a change of its settings. What cannot be done now is done, or refused, at its next wake. */
  async follow(before: ActorRecord, after: ActorRecord | undefined): Promise<void> {
    const isAffected = before.settings?.volumes.length || after?.settings?.volumes.length;
    if (!after || !isAffected || !volumes.mayRebind(after)) return;
    await this.bind(after).catch((error: unknown) => {
      if (!(error instanceof TorporError)) throw error;
    });
  }

  /** For an actor that is being deleted, and has no sandbox any more. */
  async reclaimAll(actor: ActorRecord): Promise<void> {
    const named = [...boundTo(actor), ...wishedBy(actor), ...wishedBy({ ...actor, settings: undefined })];
    const names = new Set([...named.map(({ name }) => name), ...actor.formerVolumes]);
    const { atespace, uid } = identityOf(actor);
    for (const volume of await this.findAll([...names].map((name) => ({ atespace, name }))))
      await this.reclaim(identityOf(volume), stopped(uid, actor));
  }

  async release(volume: VolumeRecord, actor: volumes.Stopped): Promise<void> {
    await this.stays.vacate(volume, actor);
    await this.resources.changeIfPresent(volumeKind, identityOf(volume), (current) =>
      volumes.release(current, actor),
    );
  }

  /** Lets go first and records last, so that whatever it has claimed is either recorded or wished for. */
  private async bind(actor: ActorRecord): Promise<VolumeRecord[]> {
    const identity = identityOf(actor);
    const wishes = volumes.wishesOf(actor);
    const known = await this.findAll([
      ...boundTo(actor),
      ...(volumes.hasItsVolumes(actor) ? [] : wishedBy(actor)),
    ]);
    const isWished = ({ metadata, claim }: VolumeRecord): boolean =>
      wishes.some(({ name, mount }) => name === metadata?.name && mount === claim?.mount);
    const held = known.filter((volume) => volumes.isClaimedBy(volume, identity));
    for (const volume of held)
      if (!isWished(volume)) await this.release(volume, stopped(identity.uid, actor));

    const bound: VolumeRecord[] = [];
    for (const wish of wishes) {
      const kept = held.find((volume) => volume.claim?.mount === wish.mount && isWished(volume));
      if (kept) volumes.checkIsFreeFor(kept, identity);
      bound.push(kept ?? (await this.claim(identity, wish)));
    }
    const bindings = bound.map(({ claim, metadata, driver }) =>
      create(pb.VolumeBindingSchema, {
        name: claim?.mount,
        volume: metadata?.name,
        volumeUid: metadata?.uid,
        driver,
      }),
    );
    if (volumes.bind(actor, bindings).length > 0)
      await this.resources.changeIfPresent(actorKind, identity, (current) => volumes.bind(current, bindings));
    return bound;
  }

  private async claim(actor: Identity, wish: volumes.Wish): Promise<VolumeRecord> {
    const target = wish.uid
      ? { atespace: actor.atespace, name: wish.name, uid: wish.uid }
      : identityOf(await this.creation.ensureOwn(actor, wish));
    try {
      const { after } = await this.resources.change(volumeKind, target, (volume) =>
        volumes.claim(volume, actor, wish.mount),
      );
      return present(after);
    } catch (error) {
      if (!hasCode(error, 'NOT_FOUND')) throw error;
      throw preconditionFailed(
        'VOLUME_MISSING',
        `The volume "${wish.name}" of the actor "${actor.atespace}/${actor.name}" has been deleted. ` +
          'Choose another in its settings, or none to give it one of its own.',
      );
    }
  }

  private async reclaim(identity: Identity, actor: volumes.Stopped): Promise<void> {
    const kept = await this.resources.changeIfPresent(volumeKind, identity, (volume) =>
      volumes.reclaim(volume, actor),
    );
    if (kept) await this.release(kept, actor);
  }

  private async checkClaim(identity: Identity, claimant: Identity): Promise<void> {
    const actor = await this.resources.find(actorKind, claimant);
    // Its deletion may have looked too early, and has yet to end its sandbox.
    if (actor?.state === ActorState.DELETING) throw actors.wrongState('update', actor);
    if (!actor) return this.reclaim(identity, stopped(claimant.uid, undefined));
    const isNamed = [...boundTo(actor), ...wishedBy(actor)].some(({ name }) => name === identity.name);
    const volume = isNamed ? undefined : await this.resources.find(volumeKind, identity);
    if (volume) await this.release(volume, stopped(claimant.uid, actor));
  }

  private async findAll(targets: Target[]): Promise<VolumeRecord[]> {
    const found = await Promise.all(targets.map((target) => this.resources.find(volumeKind, target)));
    return found.filter((volume) => volume !== undefined);
  }
}

const wishedBy = (actor: ActorRecord): Target[] =>
  volumes.wishesOf(actor).map(({ name, uid }) => ({ atespace: identityOf(actor).atespace, name, uid }));

/** The scheduler knows only that one worker would have done. */
export function explainPin(actor: ActorRecord, pin: Pin, error: unknown): unknown {
  if (!pin || !hasReason(error, 'NO_SUITABLE_WORKER')) return error;
  const message =
    `${actors.cannot('resume', actor)}: its volume "${pin.volume}" lies on the worker "${pin.worker}", which is away, ` +
    'draining or no longer suits it. Bring that worker back, or give the actor another volume in its settings.';
  return new TorporError({ ...error, message, cause: error });
}
