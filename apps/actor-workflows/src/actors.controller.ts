import { Controller } from '@nestjs/common';
import {
  actorKind,
  actors,
  actorView,
  checkGuards,
  checkMaxDisk,
  present,
  refOf,
  settingsOf,
  templateKind,
} from '#domain';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { ActorCreation } from './actor-creation.js';
import { bindMounts } from './bind-mounts.js';
import { Limits } from './lifecycle/limits.js';
import { Bindings } from './volumes/bindings.js';

const { createActor, updateActor } = pb.Control.method;
const { applyActorSettings, deleteActorSettings } = pb.SettingsService.method;

/** What an actor is. What it does is the lifecycle's. */
@Controller()
export class ActorsController {
  constructor(
    private readonly resources: Resources,
    private readonly creation: ActorCreation,
    private readonly limits: Limits,
    private readonly volumes: Bindings,
  ) {}

  @Handles(createActor)
  async create({ actor }: pb.CreateActorRequest): Promise<pb.Actor> {
    return actorView(await this.creation.create(present(actor)));
  }

  @Handles(updateActor)
  async update(request: pb.UpdateActorRequest): Promise<pb.Actor> {
    const given = present(request.actor);
    const stored = await this.resources.get(actorKind, refOf(given.metadata));
    const [template, former] = await Promise.all([
      this.resources.find(templateKind, refOf(given.actorTemplate)),
      this.resources.find(templateKind, refOf(stored.template?.metadata)),
    ]);
    // `former` is that of the version which the update names, or else the guards refuse it.
    checkGuards(actorKind, stored, given.metadata);
    const { after } = await this.resources.change(actorKind, refOf(given.metadata), (actor) =>
      actors.update(actor, { given, template, former }),
    );
    return actorView(present(after));
  }

  @Handles(applyActorSettings)
  async applySettings({ settings }: pb.ApplyActorSettingsRequest): Promise<Reply<typeof applyActorSettings>> {
    checkMaxDisk(present(settings), this.limits.diskCeilingBytes);
    const bound = await bindMounts(this.resources, await this.volumes.resolve(present(settings)));
    const { before, after, events } = await this.resources.change(
      actorKind,
      refOf(settings?.metadata),
      (actor) => actors.applySettings(actor, bound),
    );
    await this.volumes.follow(before, after);
    return { settings: after?.settings, changed: events.length > 0 };
  }

  @Handles(deleteActorSettings)
  async deleteSettings(request: pb.DeleteActorSettingsRequest): Promise<Reply<typeof deleteActorSettings>> {
    const { before, after } = await this.resources.change(
      actorKind,
      refOf(request.actor),
      actors.removeSettings,
    );
    await this.volumes.follow(before, after);
    return { settings: settingsOf(actorKind, before) };
  }
}
