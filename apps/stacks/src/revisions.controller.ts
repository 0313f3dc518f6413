import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import type { Permission } from '#access';
import { admit } from '#admission';
import { Mandates } from '#authentication';
import { backoff, pause } from '#concurrency';
import {
  autoscaledIn,
  checkGuards,
  describe,
  describeFaults,
  desiredOf,
  existing,
  fold,
  identityOf,
  isVisible,
  type Plan,
  type Proposal,
  planStack,
  planToTell,
  planView,
  preconditionFailed,
  present,
  presentRevision,
  presentSpec,
  type Ref,
  refOf,
  rolesOfScalable,
  rolledBack,
  type StackEvent,
  scaled,
  specOfStack,
  stackKind,
  stacks,
  stackView,
} from '#domain';
import { hasReason, TorporError } from '#errors';
import { type Creator, Reservations, Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import { Belongings } from '#projections';
import * as pb from '#protocol';
import { Proposals } from './composition/index.js';
import { rightTo } from './operators/operator.js';
import { Operators } from './operators/registry.js';
import { isMissing, References } from './references.js';

const { reviseStack, continueStackFor } = pb.MandatedStackService.method;

type Request = pb.ReviseStackRequest['request'];

const mostStacks = 1000;
const raceAttempts = 8;

/** Judges a revision whole, and records it. What follows is the evaluator's. */
@Controller()
export class RevisionsController {
  private readonly creator: Creator<pb.StackRecord, StackEvent>;

  constructor(
    private readonly resources: Resources,
    private readonly references: References,
    private readonly operators: Operators,
    private readonly rendered: Proposals,
    private readonly mandates: Mandates,
    private readonly belongings: Belongings,
    reservations: Reservations,
  ) {
    this.creator = reservations.creatorOf({
      kind: stackKind,
      settle: stacks.settle,
      refusalOfOtherParents: (stack) => this.refusalOfRoom(identityOf(stack)),
    });
  }

  @Handles(reviseStack)
  async revise({ request, mandate }: pb.ReviseStackRequest): Promise<Reply<typeof reviseStack>> {
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.attempt(request, present(mandate));
      } catch (error) {
        if (!hasReason(error, 'ALREADY_EXISTS', 'TOO_MANY_WRITERS') || attempt === raceAttempts) throw error;
        await pause(backoff(attempt, 20, 500));
      }
    }
  }

  @Handles(continueStackFor)
  async goOn(request: pb.ContinueStackForRequest): Promise<Reply<typeof continueStackFor>> {
    const mandate = present(request.mandate);
    const stored = await this.resources.get(stackKind, refOf(request.stack));
    await this.planFor(stored, mandate);
    const { after } = await this.resources.change(stackKind, identityOf(stored), (stack) =>
      stacks.goOn(stack, mandate),
    );
    return { stack: stackView(present(after)) };
  }

  private async attempt(request: Request, mandate: pb.Mandate): Promise<Reply<typeof reviseStack>> {
    const ref = refOf(request.case === 'apply' ? request.value.stack?.metadata : request.value?.stack);
    const found = await this.resources.find(stackKind, ref);
    const stored = isVisible(found) ? found : undefined;
    const uid = request.case === 'apply' && request.value.stack?.metadata?.uid;
    if (uid) checkGuards(stackKind, existing(stackKind, ref, stored), { uid });
    const proposal =
      (await this.rendered.of(request, ref, stored, mandate)) ??
      (await this.proposalOf(request, ref, stored));
    const command = { proposal, mandate, time: timestampNow() };
    const identity = stored ? identityOf(stored) : { ...ref, uid: randomUUID() };
    const events = stored ? stacks.revise(stored, command) : stacks.reserve(found, identity, command);
    const draft =
      events.length > 0 ? present(fold(stackKind, stored, events, command.time)) : present(stored);

    const plan = await this.planFor(draft, mandate);
    const answer = { changed: events.length > 0, plan: planView(plan) };
    const dryRun = request.case !== 'rendered' && present(request.value).dryRun;
    if (answer.changed)
      await this.check(draft, plan, dryRun && request.case === 'apply' && request.value.assumeMissing);
    if (dryRun || !answer.changed) return { ...answer, stack: stackView(draft) };
    if (!stored)
      return {
        ...answer,
        stack: stackView(await this.creator(ref, (now) => stacks.reserve(now, identity, command))),
      };
    const { after } = await this.resources.change(stackKind, identity, (now) => {
      // All that was judged rests on the revision before.
      if (now.status?.revision !== stored.status?.revision) throw overtaken(ref);
      return stacks.revise(now, command);
    });
    return { ...answer, stack: stackView(present(after)) };
  }

  private async proposalOf(
    request: Request,
    ref: Ref,
    stored: pb.StackRecord | undefined,
  ): Promise<Proposal> {
    if (request.case === 'apply') {
      const spec = specOfStack(present(request.value.stack));
      return { spec, templateUids: await this.references.templateUidsOf(spec, ref), cause: 'apply' };
    }
    const stack = existing(stackKind, ref, stored);
    if (request.case === 'rollBack') return rolledBack(stack, request.value.revision);
    const proposal = scaled(stack, request.value as pb.ScaleStackRequest);
    admit(
      pb.ApplyStackRequestSchema,
      create(pb.ApplyStackRequestSchema, { stack: { ...proposal.spec, metadata: stack.metadata } }),
    );
    return proposal;
  }

  /** Fails for a missing right before anything that was observed can be told. */
  private async planFor(stack: pb.StackRecord, mandate: pb.Mandate): Promise<Plan> {
    const desired = desiredOf(stack);
    const observed = await this.operators.observe(desired);
    const plan = planStack(desired, observed);
    const borrowed = this.references.rightsToLookUp(presentSpec(stack), desired.stack);
    await this.mandates.check(mandate, [
      ...borrowed,
      ...rightsToShrink(presentSpec(stack), desired.stack),
      ...this.operators.rightsFor(desired, observed, plan.steps),
    ]);
    return planToTell(stack, desired, observed, plan);
  }

  private async check(draft: pb.StackRecord, plan: Plan, assumeMissing: boolean): Promise<void> {
    const named = await this.references.faultsOf(
      presentSpec(draft),
      presentRevision(draft).templateUids,
      identityOf(draft),
    );
    const faults = [
      ...named,
      ...plan.faults.filter(({ path }) => !named.some((fault) => fault.path === path)),
    ].filter((fault) => !(assumeMissing && isMissing(fault)));
    if (faults[0]) throw preconditionFailed(faults[0].reason, describeFaults(faults));
  }

  private async refusalOfRoom({ atespace }: Ref): Promise<TorporError | undefined> {
    if ((await this.belongings.count(stackKind, atespace)) <= mostStacks) return undefined;
    const message = `The atespace "${atespace}" has ${mostStacks} stacks, which is the limit. Delete one.`;
    return new TorporError({ code: 'RESOURCE_EXHAUSTED', reason: 'TOO_MANY_STACKS', message });
  }
}

/** It will delete members by itself, so it must not find out only then that it may not. */
function rightsToShrink(spec: pb.Stack, stack: Ref): Permission[] {
  const roles = autoscaledIn(spec).flatMap((scalable) => rolesOfScalable(spec, scalable));
  const hasTimers = spec.timers.some(({ role }) => roles.some(({ name }) => name === role));
  return [
    ...(roles.length > 0 ? [rightTo('delete', 'actor', stack)] : []),
    ...(hasTimers ? [rightTo('delete', 'timer', stack)] : []),
  ];
}

const overtaken = (ref: Ref): TorporError =>
  new TorporError({
    code: 'ABORTED',
    reason: 'TOO_MANY_WRITERS',
    message: `Other callers are changing the ${describe(stackKind, ref)}. Try again.`,
  });
