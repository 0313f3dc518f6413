import { Controller } from '@nestjs/common';
import { actorKind, actors, actorView, identityOf, present, refOf } from '#domain';
import { Resources } from '#event-store';
import { currentPrincipal, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Forks } from './forks.js';
import { History } from './history.js';
import { Points } from './points.js';
import { PresentStates } from './present-states.js';
import { Rewinds } from './rewinds.js';

const timeline = pb.TimelineService.method;
const defaultHistoryLimit = 50;

@Controller()
export class TimelineController {
  constructor(
    private readonly resources: Resources,
    private readonly history: History,
    private readonly points: Points,
    private readonly presentStates: PresentStates,
    private readonly rewinds: Rewinds,
    private readonly forks: Forks,
  ) {}

  @Handles(timeline.getHistory)
  async getHistory(request: pb.GetHistoryRequest): Promise<Reply<typeof timeline.getHistory>> {
    const actor = await this.resources.get(actorKind, refOf(request.actor));
    const page = { limit: request.limit || defaultHistoryLimit, before: Number(request.beforeSequence) };
    const [events, points] = await Promise.all([
      this.history.of(identityOf(actor), page),
      this.pointsOf(actor),
    ]);
    return { ...events, ...points };
  }

  @Handles(timeline.listPoints)
  async listPoints({ actor }: pb.ListPointsRequest): Promise<Reply<typeof timeline.listPoints>> {
    return this.pointsOf(await this.resources.get(actorKind, refOf(actor)));
  }

  @Handles(timeline.checkpointActor)
  async checkpoint({
    actor,
    name,
    note,
  }: pb.CheckpointActorRequest): Promise<Reply<typeof timeline.checkpointActor>> {
    const known = await this.resources.get(actorKind, refOf(actor));
    const wanted = { cause: pb.PointCause.CHECKPOINT, name, note, principal: currentPrincipal() };
    return { point: (await this.presentStates.keep('checkpoint', known, wanted)).point };
  }

  @Handles(timeline.rewindActor)
  rewind(request: pb.RewindActorRequest): Promise<Reply<typeof timeline.rewindActor>> {
    return this.rewinds.rewind(refOf(request.actor), request);
  }

  @Handles(timeline.forkActor)
  async fork(request: pb.ForkActorRequest): Promise<Reply<typeof timeline.forkActor>> {
    const { forks, point } = await this.forks.fork(request);
    return { actors: forks.map(actorView), point };
  }

  @Handles(timeline.deletePoint)
  async deletePoint(request: pb.DeletePointRequest): Promise<Reply<typeof timeline.deletePoint>> {
    const actor = await this.resources.get(actorKind, refOf(request.actor));
    const { point } = await this.points.get(actor, request.point);
    await this.points.delete(identityOf(actor), present(point).id);
    return { point };
  }

  private async pointsOf(actor: pb.ActorRecord): Promise<{ points: pb.Point[]; currentPoint?: string }> {
    const points = await this.points.list(actor);
    return { points, currentPoint: points.find(({ id }) => id === actors.basePointOf(actor))?.id };
  }
}
