import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import {
  type ActorEvent,
  actorKind,
  actors,
  actorView,
  present,
  refOf,
  settingsOf,
  templateKind,
} from '#domain';
import { TorporError } from '#errors';
import { type Creator, Reservations, Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';

const { createActor, updateActor } = pb.Control.method;
const { applyActorSettings, deleteActorSettings } = pb.SettingsService.method;

/** What an actor is. What it does is the lifecycle's. */
@Controller()
export class ActorsController {
  private readonly createActor: Creator<pb.ActorRecord, ActorEvent>;

  constructor(
    private readonly resources: Resources,
    reservations: Reservations,
  ) {
    this.createActor = reservations.creatorOf({ kind: actorKind, settle: actors.settle });
  }

  @Handles(createActor)
  async create(request: pb.CreateActorRequest): Promise<pb.Actor> {
    const actor = present(request.actor);
    if (actor.sourceTag) {
      throw new TorporError({
        code: 'UNIMPLEMENTED',
        reason: 'UNIMPLEMENTED',
        message: 'actor.source_tag: this version of Torpor has no tags. Leave it out.',
      });
    }
    const template = await this.resources.find(templateKind, refOf(actor.actorTemplate));
    const command = { actor, template, uid: randomUUID() };
    return actorView(
      await this.createActor(refOf(actor.metadata), (current) => actors.reserve(current, command)),
    );
  }

  @Handles(updateActor)
  async update(request: pb.UpdateActorRequest): Promise<pb.Actor> {
    const given = present(request.actor);
    const template = await this.resources.find(templateKind, refOf(given.actorTemplate));
    const { after } = await this.resources.change(actorKind, refOf(given.metadata), (actor) =>
      actors.update(actor, { given, template }),
    );
    return actorView(present(after));
  }

  @Handles(applyActorSettings)
  async applySettings({ settings }: pb.ApplyActorSettingsRequest): Promise<Reply<typeof applyActorSettings>> {
    const { after, events } = await this.resources.change(actorKind, refOf(settings?.metadata), (actor) =>
      actors.applySettings(actor, present(settings)),
    );
    return { settings: after?.settings, changed: events.length > 0 };
  }

  @Handles(deleteActorSettings)
  async deleteSettings(request: pb.DeleteActorSettingsRequest): Promise<Reply<typeof deleteActorSettings>> {
    const { before } = await this.resources.change(actorKind, refOf(request.actor), actors.removeSettings);
    return { settings: settingsOf(actorKind, before) };
  }
}
