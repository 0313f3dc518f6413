import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Mandates } from '#authentication';
import { endsWithin, SingleFlight } from '#concurrency';
import {
  advanceTeardown,
  checkTarget,
  formatRef,
  hasEvent,
  identityOf,
  isAtWork,
  type OperationEvent,
  operationKind,
  operations,
  present,
  type Result,
  type Templates,
} from '#domain';
import { hasCode, hasReason, messageOf } from '#errors';
import { Reactions, Reservations, Resources } from '#event-store';
import { Background, Bus, withCallContext } from '#messaging';
import { Catalog, operationListing } from '#projections';
import { type DeleteStackAction, type OperationRecord, OperationState, StackWorkService } from '#protocol';
import { loggerFor } from '#telemetry';
import { Actions } from './actions.js';
import { Selections } from './selections.js';
import { Shares } from './shares.js';

const log = loggerFor('operations');
/** How often progress is recorded at most, and so how soon a halt is noticed. */
const progressIntervalMs = 500;
/** Of all the operations in this process, and of one atespace's, whose canaries may soak for minutes. */
const actorsAtOnce = { all: 256, each: 64 };
const stalledAfterMs = 30 * 60_000;

const isRunning = (operation: OperationRecord | undefined, step: number): operation is OperationRecord =>
  operation?.step === step && operation.status?.state === OperationState.RUNNING;

/**
 * Runs operations a step at a time. A step works through one batch and takes the next, whose event sets the
 * next step going on any replica. That event stays unacknowledged until then.
 */
@Injectable()
export class Runner implements OnApplicationBootstrap {
  private readonly flights = new SingleFlight<void>();
  private readonly shares = new Shares(actorsAtOnce);

  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly reservations: Reservations,
    private readonly catalog: Catalog,
    private readonly selections: Selections,
    private readonly mandates: Mandates,
    private readonly actions: Actions,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'run-operations',
      kind: operationKind,
      when: ({ events }) =>
        hasEvent(
          events,
          'OperationStarted',
          'OperationBatchTaken',
          'OperationContinued',
          'OperationUndoStarted',
        ),
      run: ({ state }) => this.run(present(state)),
    });
    this.background.every('The look for stalled operations', stalledAfterMs / 6, () => this.runStalled());
  }

  /** Those whose message was given up, or is not in the backup that the log came from. */
  private async runStalled(): Promise<void> {
    for await (const operation of this.catalog.each(operationListing, { matching: { atWork: true } })) {
      if (Date.now() - timestampMs(present(operation.metadata?.updateTime)) <= stalledAfterMs) continue;
      // One that keeps failing must not hold up those behind it.
      await this.run(operation).catch((err: unknown) => {
        this.background.signal.throwIfAborted();
        log.warn(
          { err },
          `The operation ${formatRef(identityOf(operation))} is still stalled: ${messageOf(err)}`,
        );
      });
    }
  }

  private run(seen: OperationRecord): Promise<void> {
    const { principal } = present(seen.mandate);
    return this.flights.run(`${identityOf(seen).uid}/${seen.step}`, () =>
      withCallContext({ principal }, () => this.step(seen)),
    );
  }

  private async step(seen: OperationRecord): Promise<void> {
    const { step } = seen;
    let operation = await this.resources.find(operationKind, identityOf(seen));
    if (operation?.step !== step || !isAtWork(operation)) return;
    const { atespace } = identityOf(operation);
    // Its half of the race with its atespace's deletion.
    if (step === 1 && atespace && (await this.reservations.refusalOfChildIn(atespace))) {
      await this.change(seen, operations.discard);
      return;
    }
    const { action } = present(operation.spec);
    if (action.case === 'deleteStack') return this.tearDown(operation, action.value);
    const templates = await this.selections.templatesOf(operation);
    operation = await this.haltIfRefused(operation, templates);
    if (isRunning(operation, step)) operation = await this.workThroughBatch(operation, templates);
    const following = isRunning(operation, step)
      ? await this.selections.following(operation, operation.cursor)
      : [];
    await this.change(seen, (current) => operations.advance(current, { step, following, templates }));
  }

  /** The stack's service knows what it owns, and in which order that goes. */
  private async tearDown(operation: OperationRecord, { name, uid }: DeleteStackAction): Promise<void> {
    const { step, mandate } = operation;
    const request = { stack: { atespace: identityOf(operation).atespace, name, uid }, mandate };
    const report = isRunning(operation, step)
      ? await this.bus
          .call(StackWorkService.method.tearDownStack, request, { signal: this.background.signal })
          .catch(async (error: unknown) => {
            if (!hasCode(error, 'PERMISSION_DENIED')) throw error;
            await this.change(operation, (current) => operations.requestHalt(current, error));
            return undefined;
          })
      : undefined;
    await this.change(operation, (current) => advanceTeardown(current, step, report));
  }

  private async haltIfRefused(
    operation: OperationRecord,
    templates: Templates,
  ): Promise<OperationRecord | undefined> {
    try {
      checkTarget(operation, templates);
      await this.mandates.check(present(operation.mandate));
      return operation;
    } catch (error) {
      if (!hasCode(error, 'PERMISSION_DENIED') && !hasReason(error, 'TEMPLATE_MISSING')) throw error;
      return this.change(operation, (current) => operations.requestHalt(current, error));
    }
  }

  private async workThroughBatch(
    first: OperationRecord,
    templates: Templates,
  ): Promise<OperationRecord | undefined> {
    const { step } = first;
    const waiting = [...first.batch];
    const results = new Map<string, Result>();
    let failed = 0;
    let latest: OperationRecord | undefined = first;
    const mayGoOn = (): boolean => isRunning(latest, step) && !operations.isHaltedBy(first, failed);
    const work = async (): Promise<void> => {
      for (let next = waiting.shift(); next; next = waiting.shift()) {
        const member = next;
        await this.shares.run(identityOf(first).atespace, async () => {
          if (!mayGoOn()) return;
          const result = await this.actions.perform(first, member, templates);
          results.set(member.uid, result);
          if (result.is === 'failed') failed++;
        });
      }
    };
    const all = Promise.all(Array.from({ length: present(first.spec).concurrency }, work));
    try {
      for (let isOver = false; !isOver; ) {
        isOver = await endsWithin(all, progressIntervalMs);
        latest = await this.change(first, (current) => operations.record(current, step, results));
      }
      return latest;
    } finally {
      // The next try of this step must not run beside what is left of this one.
      waiting.length = 0;
      await all.catch(() => {});
    }
  }

  private change(
    operation: OperationRecord,
    decide: (current: OperationRecord) => OperationEvent[],
  ): Promise<OperationRecord | undefined> {
    return this.resources.changeIfPresent(operationKind, identityOf(operation), decide);
  }
}
