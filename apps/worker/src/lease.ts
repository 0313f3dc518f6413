import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { TorporError } from '#errors';
import { leaseDependency } from '#health';
import { Bus, type CallOptions, everyReplica } from '#messaging';
import { MembershipService } from '#protocol';
import type { Dependency } from '#service-host';
import { cpuProfile, hostCpu } from '#snapshots';
import { Handover } from './handover/handover.js';
import { Runtimes } from './storage/runtimes.js';
import { WorkerConfig } from './worker-config.js';

const membership = MembershipService.method;

/** The worker stops trusting its lease well before the registry can end it. */
const trustedShare = 0.8;
const heartbeatsPerLease = 8;

type Grant = { leaseEnded: boolean; leaseMs: number };

/** The monotonic clock cannot be set back, and the wall clock also runs while the machine is suspended. */
const clocks = (): [number, number] => [performance.now(), Date.now()];

/** This worker's membership, as far as it knows. */
@Injectable()
export class Lease implements Dependency {
  readonly dependencyName: string = leaseDependency;
  /** Empty while the worker has none. */
  id = '';
  /** Set once the worker is leaving, and takes no new actor. */
  ending = false;
  /** A guess, until the registry has said it. */
  lengthMs = 15_000;

  private address = '';
  /**
   * Set until the registry has answered the join. That is repeated under the same id, since a replica that
   * stood still may yet record an earlier try, and one with another id would end this lease.
   */
  private joining: 'new' | 'inherited' | undefined;
  private surrendered: string | undefined;
  private trustedUntil: [number, number] = [0, 0];

  constructor(
    private readonly bus: Bus,
    private readonly handover: Handover,
    private readonly runtimes: Runtimes,
    private readonly config: WorkerConfig,
  ) {}

  get heartbeatIntervalMs(): number {
    return this.lengthMs / heartbeatsPerLease;
  }

  /** False when the actors here may have been given up, and so must not be reached. */
  get isTrusted(): boolean {
    const [monotonic, wall] = clocks();
    return monotonic < this.trustedUntil[0] && wall < this.trustedUntil[1] && this.surrendered !== this.id;
  }

  async checkHealth(): Promise<void> {
    if (!this.isTrusted) throw new Error('worker-registry has not renewed it, so the actors here are fenced');
  }

  async begin(address: string): Promise<void> {
    this.id = randomUUID();
    this.address = address;
    this.joining = 'new';
    this.handover.beginLease(this.id, address);
    await this.ask(() => this.join());
  }

  /** It is not trusted before it is renewed. */
  inherit({ id, address }: { id: string; address: string }): void {
    this.id = id;
    this.address = address;
    this.joining = 'inherited';
  }

  /** False if the lease has ended. */
  renew(): Promise<boolean> {
    const options = { patienceMs: 0, signal: AbortSignal.timeout(this.lengthMs / 2) };
    return this.ask(() =>
      this.joining
        ? this.join(options)
        : this.bus.call(membership.heartbeat, this.names(), {
            ...options,
            to: everyReplica,
            repeatable: true,
          }),
    ).catch((cause: unknown) => {
      if (cause !== options.signal.reason) throw cause;
      const message = `worker-registry did not answer within ${this.lengthMs / 2000} s.`;
      throw new TorporError({ code: 'UNAVAILABLE', reason: 'SERVICE_UNAVAILABLE', message, cause });
    });
  }

  /** For good, whatever answer is still on its way. */
  surrender(leaseId: string): void {
    if (leaseId === this.id) this.surrendered = leaseId;
  }

  /** Lets go of a lease that has ended, so that no start under it is taken. */
  drop(): void {
    this.id = '';
    this.joining = undefined;
    this.trustedUntil = [0, 0];
    this.handover.endLease();
  }

  async beginEnding(signal: AbortSignal): Promise<void> {
    this.ending = true;
    await this.bus.call(membership.beginLeaving, this.names(), { signal });
  }

  async end(): Promise<void> {
    await this.bus.call(membership.leave, this.names(), { patienceMs: 0 });
    this.drop();
  }

  /** Trust runs from the moment of asking, which the registry's count cannot precede. */
  private async ask(request: () => Promise<Grant>): Promise<boolean> {
    const [monotonic, wall] = clocks();
    const { leaseEnded, leaseMs } = await request();
    const trustedMs = leaseMs * trustedShare;
    this.lengthMs = leaseMs;
    this.joining = undefined;
    this.trustedUntil = leaseEnded ? [0, 0] : [monotonic + trustedMs, wall + trustedMs];
    return !leaseEnded;
  }

  private join(options?: CallOptions): Promise<Grant> {
    const request = {
      worker: this.config.description(),
      capacity: this.config.capacity(),
      lease: { id: this.id, address: this.address, cpuProfile: cpuProfile(hostCpu()) },
      runtimes: this.runtimes.digests,
      inherited: this.joining === 'inherited',
    };
    return this.bus.call(membership.join, request, options);
  }

  private names(): { worker: string; leaseId: string } {
    return { worker: this.config.name, leaseId: this.id };
  }
}
