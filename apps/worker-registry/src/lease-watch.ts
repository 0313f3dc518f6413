import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { z } from 'zod';
import { unlessAborted } from '#concurrency';
import { globalRef, workerKind, workers } from '#domain';
import { decodeCommit, LogReader, Resources } from '#event-store';
import { Background, Nats } from '#messaging';
import { WorkerLossCause } from '#protocol';
import { readEnvironment } from '#service-host';
import { loggerFor } from '#telemetry';

const log = loggerFor('worker-registry');
const checkIntervalMs = 500;

/** Ends the lease of a worker whose heartbeats have stopped. */
@Injectable()
export class LeaseWatch implements OnApplicationBootstrap {
  readonly leaseMs =
    readEnvironment({ TORPOR_LEASE_SECONDS: z.coerce.number().int().min(3).max(3600).default(15) })
      .TORPOR_LEASE_SECONDS * 1000;

  private readonly leases = new Map<string, { id: string; heardAt: number }>();
  private checkedAt = performance.now();
  private attentiveSince = performance.now();

  constructor(
    private readonly reader: LogReader,
    private readonly resources: Resources,
    private readonly background: Background,
    private readonly nats: Nats,
  ) {}

  onApplicationBootstrap(): void {
    this.background.keep('Following leases', (signal) => this.follow(signal));
    this.background.every('Checking leases', checkIntervalMs, (signal) => this.endSilentLeases(signal));
  }

  hear(worker: string, leaseId: string): void {
    const lease = this.leases.get(worker);
    if (lease?.id === leaseId) lease.heardAt = performance.now();
  }

  async end(worker: string, leaseId: string, cause: WorkerLossCause): Promise<void> {
    await this.resources.execute(workerKind, globalRef(worker), (current) =>
      workers.endLease(current, { leaseId, cause }),
    );
  }

  private async follow(signal: AbortSignal): Promise<void> {
    for await (const batch of this.reader.batches({ latestOf: workerKind }, signal)) {
      for (const { ref, state } of batch.map((entry) => decodeCommit(workerKind, entry))) {
        const id = state?.lease?.id;
        if (!id) this.leases.delete(ref.name);
        else if (this.leases.get(ref.name)?.id !== id)
          this.leases.set(ref.name, { id, heardAt: performance.now() });
      }
    }
  }

  /** Silence counts only while this process could have heard: after an outage or a stall, each gets a full lease. */
  private async endSilentLeases(signal: AbortSignal): Promise<void> {
    // A round trip, since a server that hangs looks connected.
    await unlessAborted(this.nats.connection.flush(), signal);
    const now = performance.now();
    if (now - this.checkedAt > this.leaseMs / 3) this.attentiveSince = now;
    this.checkedAt = now;
    const listeningSince = Math.max(this.attentiveSince, this.nats.connectedSince ?? now);

    for (const [worker, { id, heardAt }] of this.leases) {
      if (now - Math.max(heardAt, listeningSince) <= this.leaseMs) continue;
      log.warn({ worker }, `The worker ${worker} has been silent for ${this.leaseMs / 1000} s, and is lost`);
      await this.end(worker, id, WorkerLossCause.SILENT);
    }
  }
}
