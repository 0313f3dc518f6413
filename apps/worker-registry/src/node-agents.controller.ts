import { Controller } from '@nestjs/common';
import { nodeOf } from '#authentication';
import {
  actorKind,
  checkGuards,
  describe,
  identityOf,
  notFound,
  present,
  refOf,
  workerKind,
  workers,
  workerView,
} from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Bus, currentPrincipal, Handles, type Reply } from '#messaging';
import { Catalog } from '#projections';
import * as pb from '#protocol';

const { setWorkerCapacity, requestActorSuspend } = pb.WorkerService.method;

/** To a node's agent, the workers of other nodes do not exist. */
function onCallersNode(worker: pb.WorkerRecord): pb.WorkerRecord {
  if (present(worker.spec).nodeName === nodeOf(currentPrincipal())) return worker;
  throw notFound(workerKind, identityOf(worker));
}

/** What a node's agent asks through the public API. */
@Controller()
export class NodeAgentsController {
  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly bus: Bus,
  ) {}

  @Handles(setWorkerCapacity)
  async setCapacity(request: pb.SetWorkerCapacityRequest): Promise<Reply<typeof setWorkerCapacity>> {
    const ref = refOf(request.worker);
    const { after } = await this.resources.change(workerKind, ref, (worker) =>
      workers.setCapacity(onCallersNode(worker), present(request.capacity)),
    );
    const allocationOf = await this.catalog.allocations([ref.name]);
    return { worker: workerView(present(after), allocationOf(ref.name)) };
  }

  @Handles(requestActorSuspend)
  async requestSuspend(request: pb.RequestActorSuspendRequest): Promise<Reply<typeof requestActorSuspend>> {
    const worker = identityOf(onCallersNode(await this.resources.get(workerKind, refOf(request.worker))));
    const actor = await this.resources.get(actorKind, refOf(request.actor));
    if (actor.placement?.assignment?.worker?.name !== worker.name) {
      throw new TorporError({
        code: 'NOT_FOUND',
        reason: 'NOT_ASSIGNED',
        message: `The ${describe(actorKind, identityOf(actor))} is not assigned to the ${describe(workerKind, worker)}.`,
      });
    }
    checkGuards(actorKind, actor, { uid: request.actorUid });
    const suspended = await this.bus.call(pb.Control.method.suspendActor, { actor: request.actor });
    return { actor: suspended.actor };
  }
}
