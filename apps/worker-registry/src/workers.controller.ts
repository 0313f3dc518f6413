import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { identityOf, present, refOf, workerKind, workers, workerView } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles } from '#messaging';
import { Catalog } from '#projections';
import * as pb from '#protocol';
import { LeaseWatch } from './lease-watch.js';

const control = pb.Control.method;

/** What operators do to worker records. */
@Controller()
export class WorkersController {
  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly leases: LeaseWatch,
    private readonly bus: Bus,
  ) {}

  @Handles(control.createWorker)
  async create(request: pb.CreateWorkerRequest): Promise<pb.Worker> {
    const command = { worker: present(request.worker), uid: randomUUID() };
    const { after } = await this.resources.execute(workerKind, refOf(command.worker.metadata), (current) =>
      workers.createWorker(current, command),
    );
    return this.view(after);
  }

  @Handles(control.updateWorker)
  async update({ worker }: pb.UpdateWorkerRequest): Promise<pb.Worker> {
    const { after } = await this.resources.change(workerKind, refOf(worker?.metadata), (current) =>
      workers.update(current, present(worker)),
    );
    return this.view(after);
  }

  @Handles(control.drainWorker)
  async drain({ worker }: pb.DrainWorkerRequest): Promise<pb.Worker> {
    return this.view((await this.resources.change(workerKind, refOf(worker), workers.drain)).after);
  }

  @Handles(control.deleteWorker)
  async delete({ worker, options }: pb.DeleteWorkerRequest): Promise<pb.Worker> {
    const ref = refOf(worker);
    const { before } = await this.resources.change(workerKind, ref, (current) =>
      workers.beginDeleting(current, options),
    );
    // The loss lets its actors run elsewhere, so their copies there must be fenced first.
    if (before.lease) await this.leases.takeBack(ref.name, before.lease.id);
    const { uid, version } = present(before.metadata);
    const { events } = await this.resources.change(workerKind, ref, (current) =>
      workers.deleteWorker(current, before.lease ? { uid } : { uid, version }),
    );
    const loss = events.find((event) => event.$typeName === 'torpor.v1.WorkerLost');
    await this.bus.call(pb.LifecycleService.method.crashActorsOfWorker, { worker: ref.name, loss });
    return this.view({ ...before, state: pb.WorkerState.DRAINING });
  }

  private async view(record: pb.WorkerRecord | undefined): Promise<pb.Worker> {
    const worker = present(record);
    const { name } = identityOf(worker);
    return workerView(worker, (await this.catalog.allocations([name]))(name));
  }
}
