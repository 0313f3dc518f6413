import { Controller } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { isAtWork, operationKind, operationView, refOf } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, operationListing } from '#projections';
import * as pb from '#protocol';
import { currentAccess, currentMandate } from '../access/current-call.js';
import { judged } from '../access/rules/operations.js';
import { Forwards } from '../controllers/forwards.js';
import { paged } from '../paging.js';
import type { ApiCall } from '../transport/api-call.js';
import { watching } from '../watching.js';

const api = pb.OperationService.method;
const mandated = pb.MandatedOperationService.method;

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

  @Handles(api.watchOperation)
  async *watch(
    @Payload() request: pb.WatchOperationRequest,
    @Ctx() { signal }: ApiCall,
  ): AsyncGenerator<Reply<typeof api.watchOperation>> {
    const ref = refOf(request.operation);
    for await (const operation of watching(this.resources, operationKind, ref, { goesOn: isAtWork, signal }))
      yield { operation: operationView(operation) };
  }
}
