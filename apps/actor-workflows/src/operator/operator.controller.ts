import { Controller } from '@nestjs/common';
import { actorKind, actors, actorView, atespaceKind, atespaces, atespaceView, present, refOf } from '#domain';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Verbs } from '../lifecycle/verbs.js';
import { Descriptions } from './descriptions.js';
import { Evictions } from './evictions.js';

const operator = pb.OperatorService.method;

@Controller()
export class OperatorController {
  constructor(
    private readonly resources: Resources,
    private readonly verbs: Verbs,
    private readonly descriptions: Descriptions,
    private readonly evictions: Evictions,
  ) {}

  @Handles(operator.describeActor)
  async describe({ actor }: pb.DescribeActorRequest): Promise<Reply<typeof operator.describeActor>> {
    return this.descriptions.of(await this.resources.get(actorKind, refOf(actor)));
  }

  @Handles(operator.restartActor)
  async restart({ actor }: pb.RestartActorRequest): Promise<Reply<typeof operator.restartActor>> {
    return { actor: actorView(await this.verbs.restart(refOf(actor))) };
  }

  @Handles(operator.holdActor)
  async hold({ actor, reason }: pb.HoldActorRequest): Promise<Reply<typeof operator.holdActor>> {
    const { after } = await this.resources.change(actorKind, refOf(actor), (current) =>
      actors.hold(current, reason),
    );
    return { actor: actorView(present(after)) };
  }

  @Handles(operator.releaseActor)
  async release({ actor }: pb.ReleaseActorRequest): Promise<Reply<typeof operator.releaseActor>> {
    const { after } = await this.resources.change(actorKind, refOf(actor), actors.release);
    return { actor: actorView(present(after)) };
  }

  @Handles(operator.holdAtespace)
  async holdAtespace({
    atespace,
    reason,
  }: pb.HoldAtespaceRequest): Promise<Reply<typeof operator.holdAtespace>> {
    const { after } = await this.resources.change(atespaceKind, refOf(atespace), (current) =>
      atespaces.hold(current, reason),
    );
    return { atespace: atespaceView(present(after)) };
  }

  @Handles(operator.releaseAtespace)
  async releaseAtespace({
    atespace,
  }: pb.ReleaseAtespaceRequest): Promise<Reply<typeof operator.releaseAtespace>> {
    const { after } = await this.resources.change(atespaceKind, refOf(atespace), atespaces.release);
    return { atespace: atespaceView(present(after)) };
  }

  @Handles(operator.evictWorker)
  evict(request: pb.EvictWorkerRequest): Promise<Reply<typeof operator.evictWorker>> {
    return this.evictions.empty(request);
  }
}
