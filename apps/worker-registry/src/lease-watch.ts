import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import pLimit from 'p-limit';
import { pause, unlessAborted } from '#concurrency';
import { globalRef, workerKind, workers } from '#domain';
import { TorporError } from '#errors';
import { decodeCommit, LogReader, Resources } from '#event-store';
import { Background, Bus, Nats, workerAddress } from '#messaging';
import { LeaseHolderService, WorkerLossCause } from '#protocol';
import { readVariable } from '#service-host';
import { loggerFor } from '#telemetry';
import { LeaseLedger } from './lease-ledger.js';

const log = loggerFor('worker-registry');
const checkIntervalMs = 500;
const checksAtOnce = 16;

/** `heardAt` is no earlier than the moment at which this replica first saw `revision`. */
type Watched = { id: string; heardAt: number; revision?: number; revoked?: boolean };

/** Renews leases, and ends that of a worker whose heartbeats have stopped. */
@Injectable()
export class LeaseWatch implements OnApplicationBootstrap {
  readonly leaseMs: number = readVariable('TORPOR_LEASE_SECONDS') * 1000;

  private readonly leases = new Map<string, Watched>();
  private checkedAt = performance.now();
  private attentiveSince = performance.now();

  constructor(
    private readonly ledger: LeaseLedger,
    private readonly reader: LogReader,
    private readonly resources: Resources,
    private readonly background: Background,
    private readonly bus: Bus,
    private readonly nats: Nats,
  ) {}

  onApplicationBootstrap(): void {
    this.background.keep('Following leases', (signal) => this.follow(signal));
    this.background.every('Checking leases', checkIntervalMs, (signal) => this.endSilentLeases(signal));
  }

  /** False if the lease has ended. After true, no replica ends it within its length. */
  async renew(worker: string, leaseId: string): Promise<boolean> {
    const watched = this.watched(worker, leaseId);
    // Even if NATS fails below: that is not the worker's silence.
    if (watched && !watched.revoked) watched.heardAt = performance.now();
    const record = await this.resources.find(workerKind, globalRef(worker));
    if (record?.lease?.id !== leaseId) return false;
    const revision = await this.ledger.renew(leaseId, this.leaseMs);
    if (revision === undefined) {
      if (watched) watched.revoked = true;
      const message = `The lease of the worker "${worker}" is being ended.`;
      throw new TorporError({ code: 'UNAVAILABLE', reason: 'LEASE_REVOKED', message });
    }
    if (watched) this.see(watched, revision);
    return true;
  }

  async isRevoked(leaseId: string): Promise<boolean> {
    return (await this.ledger.read(leaseId)).revoked;
  }

  /** Resolves once the worker no longer trusts the lease: when it says so, or else when that has run out. */
  async takeBack(worker: string, leaseId: string): Promise<void> {
    const { revision, lengthMs } = await this.ledger.revoke(leaseId);
    const watched = this.watched(worker, leaseId);
    const runsOutAt = (watched?.revision === revision ? watched.heardAt : performance.now()) + lengthMs;
    const leftMs = (): number => Math.max(0, Math.ceil(runsOutAt - performance.now()));
    const options = {
      to: workerAddress(worker),
      patienceMs: leftMs(),
      signal: AbortSignal.timeout(leftMs()),
    };
    await this.bus
      .call(LeaseHolderService.method.surrender, { leaseId }, options)
      .catch(() => pause(leftMs(), this.background.signal));
  }

  async end(worker: string, leaseId: string, cause: WorkerLossCause): Promise<void> {
    await this.resources.execute(workerKind, globalRef(worker), (current) =>
      workers.endLease(current, { leaseId, cause }),
    );
  }

  private watched(worker: string, leaseId: string): Watched | undefined {
    const lease = this.leases.get(worker);
    return lease?.id === leaseId ? lease : undefined;
  }

  private see(lease: Watched, revision: number): void {
    if (lease.revision !== revision) Object.assign(lease, { revision, heardAt: performance.now() });
  }

  private async follow(signal: AbortSignal): Promise<void> {
    for await (const batch of this.reader.batches({ latestOf: workerKind }, signal)) {
      for (const { ref, state } of batch.map((entry) => decodeCommit(workerKind, entry))) {
        const id = state?.lease?.id;
        if (!id) this.leases.delete(ref.name);
        else if (!this.watched(ref.name, id)) this.leases.set(ref.name, { id, heardAt: performance.now() });
      }
    }
  }

  private async endSilentLeases(signal: AbortSignal): Promise<void> {
    // A round trip, since a server that hangs looks connected.
    await unlessAborted(this.nats.connection.flush(), signal);
    this.listeningSince();
    const quiet = [...this.leases].filter(
      ([, { heardAt }]) => performance.now() - heardAt > this.leaseMs / 4,
    );
    const limit = pLimit(checksAtOnce);
    await Promise.all(quiet.map(([worker, lease]) => limit(() => this.endIfSilent(worker, lease))));
  }

  private async endIfSilent(worker: string, lease: Watched): Promise<void> {
    const entry = await this.ledger.read(lease.id).catch((error: unknown) => {
      // No heartbeat could have been granted either.
      this.attentiveSince = performance.now();
      throw error;
    });
    this.see(lease, entry.revision);
    const silentMs = performance.now() - Math.max(lease.heardAt, this.listeningSince());
    if (silentMs <= Math.max(this.leaseMs, entry.lengthMs)) return;
    if (!(await this.ledger.revokeUnlessRenewed(lease.id, entry))) return;
    log.warn({ worker }, `The worker ${worker} has been silent for ${this.leaseMs / 1000} s, and is lost`);
    await this.end(worker, lease.id, WorkerLossCause.SILENT);
  }

  /** Silence counts only while this process could have heard: after an outage or a stall, each gets a full lease. */
  private listeningSince(): number {
    const now = performance.now();
    if (now - this.checkedAt > this.leaseMs / 3) this.attentiveSince = now;
    this.checkedAt = now;
    return Math.max(this.attentiveSince, this.nats.connectedSince ?? now);
  }
}
