import { create } from '@bufbuild/protobuf';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import pLimit from 'p-limit';
import { actors, globalRef, holderOf, identityOf, present, workerKind } from '#domain';
import { messageOf } from '#errors';
import { Resources } from '#event-store';
import { Background } from '#messaging';
import { Catalog } from '#projections';
import { type ActorRecord, ActorState, CrashReportSchema } from '#protocol';
import { loggerFor } from '#telemetry';
import { Agents } from './agents.js';
import { Outcomes } from './outcomes.js';
import { WorkerLosses } from './worker-losses.js';
import { Workflows } from './workflows.js';

const log = loggerFor('actor-workflows');

const intervalMs = 15_000;
const operationLimit = 256;

const stayOf = (actor: ActorRecord): string => `${identityOf(actor).uid}/${actor.epoch}`;

/**
 * Events set off all that an actor needs, but a consumer gives up in the end and a worker's report can be lost.
 * This finds what they left: operations that nobody drives, and RUNNING actors that have no sandbox.
 */
@Injectable()
export class Reconciler implements OnApplicationBootstrap {
  private readonly drivers = pLimit(operationLimit);
  private missing = new Set<string>();

  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly workflows: Workflows,
    private readonly losses: WorkerLosses,
    private readonly outcomes: Outcomes,
    private readonly agents: Agents,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.background.every('The search for stalled operations', intervalMs, () => this.driveStalled());
    this.background.every('The search for missing sandboxes', intervalMs, () => this.crashMissing());
  }

  private async driveStalled(): Promise<void> {
    const room = operationLimit - this.drivers.activeCount;
    for (const actor of await this.catalog.actorsBusySince(new Date(Date.now() - intervalMs), room)) {
      this.drivers(() => this.workflows.finish(actor)).catch((err: unknown) =>
        log.debug({ err }, messageOf(err)),
      );
    }
  }

  private async crashMissing(): Promise<void> {
    const missing = new Set<string>();
    for (const worker of await this.catalog.workersInUse()) {
      for (const actor of await this.missingOn(worker)) {
        // Not at first sight, since the worker's own report says why, and may be on its way.
        if (this.missing.has(stayOf(actor))) await this.crash(actor);
        else missing.add(stayOf(actor));
      }
    }
    this.missing = missing;
  }

  /** The log is read before the worker, so a sandbox that was still to come does not count as missing. */
  private async missingOn(worker: string): Promise<ActorRecord[]> {
    const running = (await this.catalog.actorsHeldBy(worker)).filter(
      ({ state }) => state === ActorState.RUNNING,
    );
    const leaseId = (await this.resources.find(workerKind, globalRef(worker)))?.lease?.id;
    const report = await this.agents.inspect(worker);
    const hosted = new Set(report?.sandboxes.map(({ actor, epoch }) => `${actor?.uid}/${epoch}`));
    return running.filter((actor) => {
      const ownLeaseId = actor.placement?.lease?.id;
      return ownLeaseId !== leaseId || (report?.leaseId === ownLeaseId && !hosted.has(stayOf(actor)));
    });
  }

  private async crash(actor: ActorRecord): Promise<void> {
    await this.losses.checkLease(actor);
    const message = `Its worker "${present(holderOf(actor))}" no longer has its sandbox.`;
    const crash = create(CrashReportSchema, { reason: 'SANDBOX_DIED', message });
    await this.outcomes.record(identityOf(actor), (current) =>
      current.state === ActorState.RUNNING ? actors.crash(current, { epoch: actor.epoch, crash }) : [],
    );
  }
}
