import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { actorKind, actors, present, refOf } from '#domain';
import { Resources } from '#event-store';
import { Handles } from '#messaging';
import * as pb from '#protocol';

const control = pb.Control.method;

@Controller()
export class EgressController {
  constructor(private readonly resources: Resources) {}

  @Handles(control.createActorEgressPolicy)
  async create(request: pb.CreateActorEgressPolicyRequest): Promise<pb.EgressPolicy> {
    const command = { ref: refOf(request.actor), policy: present(request.egressPolicy), uid: randomUUID() };
    const { after } = await this.resources.execute(actorKind, command.ref, (actor) =>
      actors.createEgressPolicy(actor, command),
    );
    return actors.egressPolicyOf(present(after));
  }

  @Handles(control.updateActorEgressPolicy)
  async update(request: pb.UpdateActorEgressPolicyRequest): Promise<pb.EgressPolicy> {
    const { after } = await this.resources.change(actorKind, refOf(request.actor), (actor) =>
      actors.updateEgressPolicy(actor, present(request.egressPolicy)),
    );
    return actors.egressPolicyOf(present(after));
  }

  @Handles(control.deleteActorEgressPolicy)
  async delete(request: pb.DeleteActorEgressPolicyRequest): Promise<pb.EgressPolicy> {
    const { before } = await this.resources.change(actorKind, refOf(request.actor), (actor) =>
      actors.deleteEgressPolicy(actor, request.options),
    );
    return actors.egressPolicyOf(before);
  }
}
