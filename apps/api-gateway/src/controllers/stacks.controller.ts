import { Controller } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { isUnderWay, refOf, stackKind, stackView } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, stackListing } from '#projections';
import * as pb from '#protocol';
import { currentMandate } from '../access/current-call.js';
import { paged } from '../paging.js';
import type { ApiCall } from '../transport/api-call.js';
import { watching } from '../watching.js';
import { Forwards } from './forwards.js';

const api = pb.StackService.method;
const mandated = pb.MandatedStackService.method;

type Revised = Pick<pb.ReviseStackResponse, 'stack' | 'changed' | 'plan'>;

@Controller()
@Forwards(api.resumeStack, api.suspendStack)
export class StacksController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(api.applyStack)
  apply(value: pb.ApplyStackRequest): Promise<Revised> {
    return this.revise({ case: 'apply', value });
  }

  @Handles(api.rollBackStack)
  rollBack(value: pb.RollBackStackRequest): Promise<Revised> {
    return this.revise({ case: 'rollBack', value });
  }

  @Handles(api.scaleStack)
  scale(value: pb.ScaleStackRequest): Promise<Revised> {
    return this.revise({ case: 'scale', value });
  }

  @Handles(api.continueStack)
  async goOn({ stack }: pb.ContinueStackRequest): Promise<Reply<typeof api.continueStack>> {
    return {
      stack: (await this.bus.call(mandated.continueStackFor, { stack, mandate: currentMandate() })).stack,
    };
  }

  @Handles(api.deleteStack)
  async delete(request: pb.DeleteStackRequest): Promise<Reply<typeof api.deleteStack>> {
    const { operation, plan } = await this.bus.call(mandated.deleteStackFor, {
      request,
      mandate: currentMandate(),
    });
    return { operation, plan };
  }

  @Handles(api.getStack)
  async get({ stack }: pb.GetStackRequest): Promise<Reply<typeof api.getStack>> {
    return { stack: stackView(await this.resources.get(stackKind, refOf(stack))) };
  }

  @Handles(api.listStacks)
  async list(request: pb.ListStacksRequest): Promise<Reply<typeof api.listStacks>> {
    const { items, nextPageToken } = await paged(
      request,
      (query) => this.catalog.page(stackListing, query),
      stackView,
    );
    return { stacks: items, nextPageToken };
  }

  @Handles(api.listStackRevisions)
  async listRevisions({
    stack,
  }: pb.ListStackRevisionsRequest): Promise<Reply<typeof api.listStackRevisions>> {
    return { revisions: (await this.resources.get(stackKind, refOf(stack))).revisions };
  }

  @Handles(api.watchStack)
  async *watch(
    @Payload() request: pb.WatchStackRequest,
    @Ctx() { signal }: ApiCall,
  ): AsyncGenerator<Reply<typeof api.watchStack>> {
    for await (const stack of watching(this.resources, stackKind, refOf(request.stack), {
      goesOn: isUnderWay,
      signal,
    }))
      yield { stack: stackView(stack) };
  }

  private async revise(request: pb.ReviseStackRequest['request']): Promise<Revised> {
    const { stack, changed, plan } = await this.bus.call(mandated.reviseStack, {
      request,
      mandate: currentMandate(),
    });
    return { stack, changed, plan };
  }
}
