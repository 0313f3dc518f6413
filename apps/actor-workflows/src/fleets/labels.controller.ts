import { Controller } from '@nestjs/common';
import { actorKind, labeledView, present, refOf, relabel, unlabeled } from '#domain';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { ActorCreation } from '../actor-creation.js';

const { createLabeledActor, labelActor } = pb.FleetService.method;

@Controller()
export class LabelsController {
  constructor(
    private readonly resources: Resources,
    private readonly creation: ActorCreation,
  ) {}

  @Handles(createLabeledActor)
  async create({ actor }: pb.CreateLabeledActorRequest): Promise<Reply<typeof createLabeledActor>> {
    return { actor: labeledView(await this.creation.create(unlabeled(present(actor)), actor?.labels)) };
  }

  @Handles(labelActor)
  async label({ actor, change }: pb.LabelActorRequest): Promise<Reply<typeof labelActor>> {
    const { after, events } = await this.resources.change(actorKind, refOf(actor), (current) =>
      relabel(current, present(change)),
    );
    return { actor: labeledView(present(after)), changed: events.length > 0 };
  }
}
