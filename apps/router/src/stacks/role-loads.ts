import { randomUUID } from 'node:crypto';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Counts } from '#concurrency';
import { type Identity, identityOf, isAutoscaled } from '#domain';
import { Bus } from '#messaging';
import { StackLoadService, type StackRecord } from '#protocol';

const reportEveryMs = 1000;
const loadsPerReport = 1000;

/** The requests in flight to one role, summed over time. */
class Gauge {
  /** By the member's number. */
  private readonly open = new Counts<number>();
  private count = 0;
  private requestMs = 0;
  private reach = 0;
  private changedAt = performance.now();

  constructor(
    readonly stack: Identity,
    readonly role: string,
  ) {}

  add(index: number, step: 1 | -1): void {
    this.accrue();
    this.count += step;
    this.reach = Math.max(this.reach, index + 1);
    this.open.add(index, step);
  }

  /** What it has seen since the last call. */
  take(elapsedMs: number): { requests: number; reach: number } {
    this.accrue();
    const load = { requests: this.requestMs / elapsedMs, reach: this.reach };
    this.requestMs = 0;
    this.reach = Math.max(-1, ...this.open.keys()) + 1;
    return load;
  }

  private accrue(): void {
    const now = performance.now();
    this.requestMs += this.count * (now - this.changedAt);
    this.changedAt = now;
  }
}

/** Tells `stacks` how busy the roles are that autoscale. It has no timer while none of them has requests. */
@Injectable()
export class RoleLoads implements OnModuleDestroy {
  private readonly router = randomUUID();
  private readonly gauges = new Map<string, Gauge>();
  private timer?: NodeJS.Timeout;
  private reportedAt = 0;

  constructor(private readonly bus: Bus) {}

  /** Counts a request to the role's member with this number, until the function that it gives is called. */
  enter(stack: StackRecord, role: string, index: number): () => void {
    if (!isAutoscaled(stack, role)) return () => {};
    const identity = identityOf(stack);
    const key = `${identity.uid}/${role}`;
    const gauge = this.gauges.get(key) ?? new Gauge(identity, role);
    this.gauges.set(key, gauge);
    if (!this.timer) {
      this.reportedAt = performance.now();
      this.timer = setInterval(() => this.report(), reportEveryMs).unref();
    }
    gauge.add(index, 1);
    let isOpen = true;
    return () => {
      if (isOpen) gauge.add(index, -1);
      isOpen = false;
    };
  }

  onModuleDestroy(): void {
    clearInterval(this.timer);
  }

  private report(): void {
    const elapsedMs = performance.now() - this.reportedAt;
    this.reportedAt += elapsedMs;
    const loads = [...this.gauges].map(([key, gauge]) => {
      const load = gauge.take(elapsedMs);
      if (load.reach === 0) this.gauges.delete(key);
      return { stack: gauge.stack, role: gauge.role, ...load };
    });
    while (loads.length > 0)
      this.bus.announce(StackLoadService.method.reportLoads, {
        router: this.router,
        loads: loads.splice(0, loadsPerReport),
      });
    if (this.gauges.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}
