import { randomBytes } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { Mandates } from '#authentication';
import {
  desiredOf,
  firstWave,
  fold,
  identityOf,
  type Plan,
  planStack,
  planToTell,
  planView,
  present,
  recordFailure,
  refOf,
  stackKind,
  stacks,
} from '#domain';
import { hasCode } from '#errors';
import { Purges, Resources } from '#event-store';
import { Background, Bus, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Composer } from './composition/index.js';
import { Dependencies } from './dependencies.js';
import { Operators } from './operators/registry.js';
import { afterWaiting } from './waiting.js';

const { deleteStackFor } = pb.MandatedStackService.method;
const { tearDownStack } = pb.StackWorkService.method;

const evaluationWaitMs = 10_000;

/** A stack's deletion is an operation, each of whose steps deletes one wave here. */
@Controller()
export class TeardownController {
  constructor(
    private readonly resources: Resources,
    private readonly operators: Operators,
    private readonly dependencies: Dependencies,
    private readonly composer: Composer,
    private readonly mandates: Mandates,
    private readonly bus: Bus,
    private readonly background: Background,
    purges: Purges,
  ) {
    // The purge itself removes what it owns.
    purges.join(stackKind, (stack) => resources.change(stackKind, stack, stacks.discard));
  }

  @Handles(deleteStackFor)
  async start({ request, mandate }: pb.DeleteStackForRequest): Promise<Reply<typeof deleteStackFor>> {
    const { force, dryRun } = present(request);
    const stack = await this.resources.get(stackKind, refOf(request?.stack));
    const { atespace, name, uid } = identityOf(stack);
    const events = stacks.startDeletion(stack, await this.dependencies.dependentsBeside({ atespace, name }), {
      force,
    });
    const plan = await this.planFor(
      present(fold(stackKind, stack, events, timestampNow())),
      present(mandate),
    );
    if (dryRun) return { plan: planView(plan) };
    const begin = (): Promise<unknown> =>
      this.resources.changeIfPresent(stackKind, { atespace, name, uid }, (now) =>
        stacks.startDeletion(now, [], { force }),
      );
    // Or else the operation might run a hook first.
    if (force) await begin();
    const { operation } = await this.bus.call(pb.MandatedOperationService.method.startMandated, {
      request: {
        atespace,
        name: `delete-stack-${randomBytes(4).toString('hex')}`,
        spec: create(pb.OperationSpecSchema, { action: { case: 'deleteStack', value: { name, uid } } }),
      },
      mandate,
      matched: plan.steps.length,
    });
    // The operation would do this too, but the caller expects to find it done.
    if (!force) await begin();
    return { operation, plan: planView(plan) };
  }

  @Handles(tearDownStack)
  async tearDown({ stack: target, mandate }: pb.TearDownStackRequest): Promise<Reply<typeof tearDownStack>> {
    const identity = identityOf({ metadata: target });
    try {
      const { after } = await this.resources.change(stackKind, identity, (now) =>
        stacks.startDeletion(now, []),
      );
      const stack = await afterWaiting(this.resources, present(after), {
        isBusy: ({ evaluating }) => evaluating,
        limitMs: evaluationWaitMs,
        signal: this.background.signal,
      });
      const { steps } = await this.planFor(stack, present(mandate));
      // What an evaluation is about to make would be left behind.
      if (stack.evaluating) return { remaining: steps.length };
      if (steps.length === 0) {
        await this.resources.change(stackKind, identity, stacks.discard);
        return { gone: true };
      }
      const wave = firstWave(steps);
      const { taken, failures } =
        (await this.composer.takeHooks(wave, stack, present(mandate))) ??
        (await this.operators.take(wave, stack));
      return { remaining: steps.length - taken.length, failure: failures[0] && recordFailure(failures[0]) };
    } catch (error) {
      if (hasCode(error, 'NOT_FOUND')) return { gone: true };
      throw error;
    }
  }

  private async planFor(deleting: pb.StackRecord, mandate: pb.Mandate): Promise<Plan> {
    const desired = desiredOf(deleting);
    const observed = await this.operators.observe(desired);
    const plan = planStack(desired, observed);
    await this.mandates.check(mandate, this.operators.rightsFor(desired, observed, plan.steps));
    return planToTell(deleting, desired, observed, plan);
  }
}
