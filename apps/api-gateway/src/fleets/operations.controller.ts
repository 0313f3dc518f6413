import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { pause } from '#concurrency';
import { identityOf, isAtWork, operationKind, operationView, present, refOf } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, operationListing } from '#projections';
import * as pb from '#protocol';
import { currentAccess, currentCall } from '../access/current-call.js';
import { judged } from '../access/rules/operations.js';
import { Forwards } from '../controllers/forwards.js';
import { paged } from '../paging.js';
import type { ApiCall } from '../transport/api-call.js';

const api = pb.OperationService.method;
const mandated = pb.MandatedOperationService.method;

const watchIntervalMs = 200;
const signOfLifeMs = 4000;

/** The caller, with the rights that this call was let in by. */
function currentMandate(): pb.Mandate {
  const { principal, user, userUid } = currentAccess().caller;
  const rights = present(currentCall().needs).map(({ resource, verb, atespace }) => ({
    resource,
    verb,
    atespace,
  }));
  return create(pb.MandateSchema, { principal, user, userUid, rights });
}

@Controller()
@Forwards(api.haltOperation, api.deleteOperation)
export class FleetOperationsController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(api.startOperation)
  async start(request: pb.StartOperationRequest): Promise<Reply<typeof api.startOperation>> {
    const { operation, plan } = await this.bus.call(mandated.startMandated, {
      request,
      mandate: currentMandate(),
    });
    return { operation, plan };
  }

  @Handles(api.continueOperation)
  async goOn(): Promise<Reply<typeof api.continueOperation>> {
    const request = { operation: judged.get(currentAccess()), mandate: currentMandate() };
    return { operation: (await this.bus.call(mandated.continueMandated, request)).operation };
  }

  @Handles(api.undoOperation)
  async undo({ dryRun }: pb.UndoOperationRequest): Promise<Reply<typeof api.undoOperation>> {
    const request = { operation: judged.get(currentAccess()), mandate: currentMandate(), dryRun };
    const { operation, plan } = await this.bus.call(mandated.undoMandated, request);
    return { operation, plan };
  }

  @Handles(api.getOperation)
  async get({ operation }: pb.GetOperationRequest): Promise<Reply<typeof api.getOperation>> {
    return { operation: operationView(await this.resources.get(operationKind, refOf(operation))) };
  }

  @Handles(api.listOperations)
  async list(request: pb.ListOperationsRequest): Promise<Reply<typeof api.listOperations>> {
    const { items, nextPageToken } = await paged(
      request,
      (query) => this.catalog.page(operationListing, query),
      operationView,
    );
    return { operations: items, nextPageToken };
  }

  /** Only the latest state matters, so it reads that, and needs no consumer. */
  @Handles(api.watchOperation)
  async *watch(
    @Payload() request: pb.WatchOperationRequest,
    @Ctx() { signal }: ApiCall,
  ): AsyncGenerator<Reply<typeof api.watchOperation>> {
    let operation = await this.resources.get(operationKind, refOf(request.operation));
    for (let sent = { version: 0n, at: 0 }; ; ) {
      const { version } = present(operation.metadata);
      if (version !== sent.version || performance.now() - sent.at > signOfLifeMs) {
        yield { operation: operationView(operation) };
        sent = { version, at: performance.now() };
      }
      if (!isAtWork(operation)) return;
      await pause(watchIntervalMs, signal);
      operation = await this.resources.get(operationKind, identityOf(operation));
    }
  }
}
