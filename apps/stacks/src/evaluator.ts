import { equals } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Mandates } from '#authentication';
import { pause, SingleFlight } from '#concurrency';
import {
  type Desired,
  desiredOf,
  identityOf,
  idleRound,
  nextRound,
  type Observed,
  present,
  type Round,
  type StackEvent,
  stackKind,
  stacks,
} from '#domain';
import { hasCode } from '#errors';
import { Reactions, Resources } from '#event-store';
import { Background, withCallContext } from '#messaging';
import { Catalog, stackListing } from '#projections';
import { StackPhase, type StackRecord, StackStatusSchema } from '#protocol';
import { Composer } from './composition/index.js';
import { Dependencies } from './dependencies.js';
import { replacementFailed } from './operators/members.js';
import { Operators } from './operators/registry.js';

const waitPollMs = 250;
const stalledAfterMs = 30 * 60_000;

/**
 * An evaluation observes, plans, and takes one round of steps. The event that starts it is the stack's lock, and
 * stays unacknowledged until it ends, so that another replica takes it over if this process dies.
 */
@Injectable()
export class Evaluator implements OnApplicationBootstrap {
  private readonly flights = new SingleFlight<void>();

  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly catalog: Catalog,
    private readonly operators: Operators,
    private readonly dependencies: Dependencies,
    private readonly composer: Composer,
    private readonly mandates: Mandates,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'evaluate-stacks',
      kind: stackKind,
      when: ({ events }) => events.some(({ $typeName }) => $typeName === 'torpor.v1.StackEvaluationStarted'),
      run: ({ state }) => this.run(present(state)),
    });
    this.background.every('The look for stalled stacks', stalledAfterMs / 6, () => this.runStalled());
  }

  /** Those whose message was given up, or is not in the backup that the log came from. */
  private async runStalled(): Promise<void> {
    for (const stack of await this.catalog.all(stackListing, { matching: { evaluating: true } }))
      if (Date.now() - timestampMs(present(stack.metadata?.updateTime)) > stalledAfterMs)
        await this.run(stack);
  }

  private run(started: StackRecord): Promise<void> {
    return this.flights.run(`${identityOf(started).uid}/${started.evaluation}`, async () => {
      const stack = await this.resources.find(stackKind, identityOf(started));
      if (!stacks.isEvaluating(stack, started)) return;
      await withCallContext({ principal: present(stack.mandate).principal }, () => this.evaluate(stack));
    });
  }

  private async evaluate(stack: StackRecord): Promise<void> {
    // Its operation has taken over.
    if (stacks.isDeleting(stack)) return this.end(stack, idleRound(stack), { taken: [] });
    const desired = desiredOf(stack);
    const observed = await this.operators.observe(desired);
    const unready =
      stack.status?.phase === StackPhase.WAITING ? await this.dependencies.unreadyFor(stack) : [];
    const circumstances = { nowMs: Date.now(), unready };
    const round =
      (await this.composer.roundOf(stack, desired, observed, circumstances)) ??
      nextRound(stack, desired, observed, circumstances);
    if (round.steps.length > 0)
      return this.end(stack, round, await this.act(stack, round, desired, observed));
    if (round.waitUntilMs && isToldAlready(stack, round)) await this.wait(stack, round.waitUntilMs);
    return this.end(stack, round, { taken: [] });
  }

  private async act(
    seen: StackRecord,
    round: Round,
    desired: Desired,
    observed: Observed,
  ): Promise<stacks.Outcome> {
    try {
      await this.mandates.check(
        present(seen.mandate),
        this.operators.rightsFor(desired, observed, round.steps),
      );
    } catch (error) {
      if (!hasCode(error, 'PERMISSION_DENIED')) throw error;
      return { taken: [], halt: error };
    }
    const stack = await this.change(seen, (current) => stacks.beginSteps(current, seen, round));
    if (!stacks.isEvaluating(stack, seen) || !stacks.hasSameOrders(stack, seen)) return { taken: [] };
    const { taken, failures } = await this.operators.take(round.steps, stack);
    const halt = failures.find(({ reason }) => reason === replacementFailed);
    return halt ? { taken, halt } : { taken, failure: failures[0] };
  }

  /** Ends early when there is something new to look at. */
  private async wait(seen: StackRecord, untilMs: number): Promise<void> {
    while (Date.now() < untilMs) {
      const stack = await this.resources.find(stackKind, identityOf(seen));
      if (!stacks.isEvaluating(stack, seen) || stack.stale || stacks.isDeleting(stack)) return;
      await pause(Math.max(1, Math.min(waitPollMs, untilMs - Date.now())), this.background.signal);
    }
  }

  private async end(seen: StackRecord, round: Round, outcome: stacks.Outcome): Promise<void> {
    await this.change(seen, (current) => stacks.endEvaluation(current, seen, round, outcome));
  }

  private change(
    seen: StackRecord,
    decide: (current: StackRecord) => StackEvent[],
  ): Promise<StackRecord | undefined> {
    return this.resources.changeIfPresent(stackKind, identityOf(seen), decide);
  }
}

/** If not, the status is written first, and the next evaluation does the waiting. */
const isToldAlready = ({ status }: StackRecord, { phase, message, roles }: Round): boolean =>
  equals(StackStatusSchema, present(status), { ...present(status), phase, message, roles });
