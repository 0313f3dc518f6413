import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Bus, everyReplica } from '#messaging';
import { MembershipService } from '#protocol';
import { Runtimes } from './storage/runtimes.js';
import { WorkerConfig } from './worker-config.js';

const membership = MembershipService.method;

/** The worker stops trusting its lease well before the registry can end it. */
const trustedShare = 0.8;
const heartbeatsPerLease = 8;

/** This worker's membership, as far as it knows. */
@Injectable()
export class Lease {
  id = '';
  /** Set once the worker is leaving, and takes no new actor. */
  ending = false;

  private lengthMs = 0;
  private trustedUntil = 0;

  constructor(
    private readonly bus: Bus,
    private readonly runtimes: Runtimes,
    private readonly config: WorkerConfig,
  ) {}

  get heartbeatIntervalMs(): number {
    return this.lengthMs / heartbeatsPerLease;
  }

  /** False when the actors here may have been given up, and so must not be reached. */
  get isTrusted(): boolean {
    return performance.now() < this.trustedUntil;
  }

  async begin(address: string): Promise<void> {
    this.id = randomUUID();
    const sentAt = performance.now();
    const request = {
      worker: this.config.description(),
      capacity: this.config.capacity(),
      lease: { id: this.id, address },
      runtimes: this.runtimes.digests,
    };
    this.lengthMs = (await this.bus.call(membership.join, request)).leaseMs;
    this.trustedUntil = sentAt + this.lengthMs * trustedShare;
  }

  /** False if the lease has ended. */
  async renew(): Promise<boolean> {
    const sentAt = performance.now();
    const options = { to: everyReplica, patienceMs: 0, signal: AbortSignal.timeout(this.lengthMs / 2) };
    const { leaseEnded } = await this.bus.call(membership.heartbeat, this.names(), options);
    this.trustedUntil = leaseEnded ? 0 : sentAt + this.lengthMs * trustedShare;
    return !leaseEnded;
  }

  async beginEnding(): Promise<void> {
    this.ending = true;
    await this.bus.call(membership.beginLeaving, this.names());
  }

  async end(): Promise<void> {
    await this.bus.call(membership.leave, this.names(), { patienceMs: 0 });
  }

  private names(): { worker: string; leaseId: string } {
    return { worker: this.config.name, leaseId: this.id };
  }
}
