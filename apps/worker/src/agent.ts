import { Injectable } from '@nestjs/common';
import { pause } from '#concurrency';
import { formatRef } from '#domain';
import { hasCode, messageOf } from '#errors';
import { Background } from '#messaging';
import { loggerFor } from '#telemetry';
import { TunnelCertificate } from '#tunnel';
import { Sleepers } from './connections/sleepers.js';
import { Evacuation } from './evacuation.js';
import { Instances } from './instances/instances.js';
import { Tunnels } from './instances/tunnels.js';
import { Lease } from './lease.js';
import { Runtimes } from './storage/runtimes.js';
import { WorkerConfig } from './worker-config.js';

const log = loggerFor('worker');
const certificateWaitMs = 5000;

/** Joins the cluster, stays in it, and leaves it with its actors saved. */
@Injectable()
export class Agent {
  constructor(
    private readonly lease: Lease,
    private readonly instances: Instances,
    private readonly evacuation: Evacuation,
    private readonly sleepers: Sleepers,
    private readonly runtimes: Runtimes,
    private readonly tunnels: Tunnels,
    private readonly background: Background,
    private readonly config: WorkerConfig,
    private readonly certificate: TunnelCertificate,
  ) {}

  async join(): Promise<void> {
    const hasActors = this.instances.all().length > 0;
    // No router could reach an actor that was placed here now. Adopted ones must not lose their lease over it.
    if (!hasActors)
      await this.certificate.arrivesWithin(certificateWaitMs).then(() => this.certificate.checkHealth());
    await this.keepLease().catch((err: unknown) => {
      // Adopted actors are best served by a worker that is there when the registry returns.
      if (!hasActors || hasCode(err, 'INVALID_ARGUMENT', 'ALREADY_EXISTS')) throw err;
      log.warn({ err }, `The adopted actors stay fenced until the registry answers: ${messageOf(err)}`);
    });
    this.background.keep('The heartbeat', (signal) => this.beat(signal));
    void this.sleepers.reportLoss();
    // After joining, so that the record holds them. Each upload makes sure of them again.
    await this.runtimes
      .publish(this.runtimes.digests)
      .catch((err: unknown) => log.warn({ err }, messageOf(err)));
  }

  async leave(): Promise<void> {
    const warn = (err: unknown): void =>
      log.warn({ err }, `The worker could not leave in good order: ${messageOf(err)}`);
    await this.evacuation.run().catch(warn);
    const unsaved = this.instances
      .all()
      .filter(({ phase }) => phase !== 'starting')
      .map(({ actor }) => formatRef(actor));
    if (unsaved.length > 0)
      log.error(`These actors could not be suspended, and crash: ${unsaved.join(', ')}`);
    await this.instances.crashAll(
      `Its worker "${this.config.name}" stopped before the actor could be saved.`,
    );
    await this.lease.end().catch(warn);
  }

  /** At an even pace, failures or not: a pause that grew with them could outlast the lease. */
  private async beat(signal: AbortSignal): Promise<void> {
    for (let isFailing = false; ; ) {
      await pause(this.lease.heartbeatIntervalMs / (isFailing ? 4 : 1), signal);
      try {
        await this.keepLease();
        isFailing = false;
      } catch (err) {
        if (!isFailing) log.warn({ err }, `The lease could not be renewed: ${messageOf(err)}`);
        isFailing = true;
      }
    }
  }

  private async keepLease(): Promise<void> {
    if (this.lease.id && (await this.lease.renew())) return;
    if (this.instances.all().length > 0)
      log.warn('The lease has ended, so the worker destroys its sandboxes.');
    // Its actors may run elsewhere by now, so no sandbox of it may live on.
    this.lease.drop();
    await this.instances.crashAll(`Its worker "${this.config.name}" lost its lease.`);
    if (!this.lease.ending) await this.lease.begin(this.tunnels.address);
  }
}
