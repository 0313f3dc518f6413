import { Controller } from '@nestjs/common';
import { actorKind, actors, actorView, present, refOf } from '#domain';
import { concernsCaller, Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Checkpoints } from './checkpoints.js';
import { Obstacles } from './obstacles.js';
import { Outcomes } from './outcomes.js';
import { Verbs } from './verbs.js';
import { WorkerLosses } from './worker-losses.js';

const control = pb.Control.method;
const internal = pb.LifecycleService.method;

@Controller()
export class LifecycleController {
  constructor(
    private readonly verbs: Verbs,
    private readonly losses: WorkerLosses,
    private readonly resources: Resources,
    private readonly outcomes: Outcomes,
    private readonly checkpoints: Checkpoints,
    private readonly obstacles: Obstacles,
  ) {}

  @Handles(control.resumeActor)
  async resume(request: pb.ResumeActorRequest): Promise<Reply<typeof control.resumeActor>> {
    const { actor, changed } = await this.verbs.resume(refOf(request.actor));
    return { actor: actorView(actor), resumed: changed };
  }

  @Handles(control.suspendActor)
  async suspend(request: pb.SuspendActorRequest): Promise<Reply<typeof control.suspendActor>> {
    return { actor: actorView(await this.verbs.suspend(refOf(request.actor))) };
  }

  @Handles(control.pauseActor)
  async pause(request: pb.PauseActorRequest): Promise<Reply<typeof control.pauseActor>> {
    return { actor: actorView(await this.verbs.pause(refOf(request.actor))) };
  }

  @Handles(control.revertActor)
  async revert(request: pb.RevertActorRequest): Promise<Reply<typeof control.revertActor>> {
    return { actor: actorView(await this.verbs.revert(refOf(request.actor))) };
  }

  @Handles(control.deleteActor)
  async delete({ actor, anyState, options }: pb.DeleteActorRequest): Promise<pb.Actor> {
    return actorView(await this.verbs.delete(refOf(actor), { anyState, guards: options }));
  }

  @Handles(internal.wake)
  async wake({ actor }: pb.WakeRequest): Promise<Reply<typeof internal.wake>> {
    return { placement: (await this.verbs.wake(present(actor))).placement };
  }

  @Handles(internal.sleep)
  sleep({ actor, epoch, cause, awakeMs }: pb.SleepRequest): Promise<void> {
    return this.verbs.sleep(present(actor), { epoch, cause, awakeMs });
  }

  @Handles(internal.checkpoint)
  async checkpoint(request: pb.CheckpointRequest): Promise<Reply<typeof internal.checkpoint>> {
    return { stored: await this.checkpoints.take(request) };
  }

  @Handles(internal.noteObstacle, { broadcast: true })
  noteObstacle(note: pb.NoteObstacleRequest): void {
    this.obstacles.remember(note);
  }

  @Handles(internal.reportCrash)
  async reportCrash({ actor, epoch, crash }: pb.ReportCrashRequest): Promise<void> {
    await this.outcomes.record(present(actor), (current) =>
      concernsCaller(current) ? actors.crash(current, { epoch, crash: present(crash) }) : [],
    );
  }

  @Handles(internal.crashActorsOfWorker)
  crashActorsOfWorker({ worker, loss }: pb.CrashActorsOfWorkerRequest): Promise<void> {
    return this.losses.crashActorsOf(worker, present(loss));
  }

  @Handles(internal.checkCapture)
  async checkCapture(request: pb.CheckCaptureRequest): Promise<Reply<typeof internal.checkCapture>> {
    const actor = await this.resources.find(actorKind, present(request.actor));
    return { needed: actor !== undefined && actors.needsCapture(actor, request.captureId) };
  }
}
