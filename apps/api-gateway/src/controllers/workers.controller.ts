import { Controller } from '@nestjs/common';
import { assignmentView, identityOf, refOf, workerKind, workerView } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, type PageQuery, workerListing } from '#projections';
import * as pb from '#protocol';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const control = pb.Control.method;

@Controller()
@Forwards(control.createWorker, control.updateWorker, control.drainWorker, control.deleteWorker)
export class WorkersController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(control.getWorker)
  async get(request: pb.GetWorkerRequest): Promise<pb.Worker> {
    const ref = refOf(request.worker);
    const worker = await this.resources.get(workerKind, ref);
    return workerView(worker, (await this.catalog.allocations([ref.name]))(ref.name));
  }

  @Handles(control.listWorkers)
  async list(request: pb.ListWorkersRequest): Promise<Reply<typeof control.listWorkers>> {
    const { items, nextPageToken } = await paged(
      request,
      (query) => this.catalog.page(workerListing, query),
      (worker) => worker,
    );
    const allocationOf = await this.catalog.allocations(items.map((worker) => identityOf(worker).name));
    return {
      workers: items.map((worker) => workerView(worker, allocationOf(identityOf(worker).name))),
      nextPageToken,
    };
  }

  @Handles(control.listWorkerActorAssignments)
  async assignments(
    request: pb.ListWorkerActorAssignmentsRequest,
  ): Promise<Reply<typeof control.listWorkerActorAssignments>> {
    const { name } = identityOf(await this.resources.get(workerKind, refOf(request.worker)));
    const { items, nextPageToken } = await paged(
      request,
      (query: PageQuery) => this.catalog.actorsPlacedOn(name, query),
      assignmentView,
    );
    return { actorAssignments: items, nextPageToken };
  }
}
