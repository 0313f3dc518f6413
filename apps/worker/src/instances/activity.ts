import { EventEmitter, once } from 'node:events';
import type { Duplex } from 'node:stream';
import { endsWithin } from '#concurrency';

/** Up to this share of one core, an actor counts as idle. It lets a timer tick now and then. */
const idleCpuShare = 0.03;

/** How long a woken actor is left alone for the request that woke it to arrive. */
const firstRequestMs = 1000;

/** A request older than this is unlikely to end while others are held back for it. */
export const shortRequestMs = 1000;

/** What a running actor is doing: its requests in flight and its use of the CPU. */
export class Activity {
  private readonly requests = new Map<Duplex, number>();
  private readonly events = new EventEmitter();
  private lastActiveAt = performance.now();
  private awaitsFirstRequestUntil = 0;
  private cpuSample: { at: number; millis: number } | undefined;

  /** 0 while a request is in flight, or is still to be expected. */
  get idleMs(): number {
    return this.requests.size > 0 || this.awaitsFirstRequest ? 0 : performance.now() - this.lastActiveAt;
  }

  /** Whether a suspend now would neither waste its wake nor wait for a long request. */
  get canYield(): boolean {
    const [oldest = performance.now()] = this.requests.values();
    return !this.awaitsFirstRequest && performance.now() - oldest < shortRequestMs;
  }

  private get awaitsFirstRequest(): boolean {
    return performance.now() < this.awaitsFirstRequestUntil;
  }

  begin(): void {
    this.touch();
    this.awaitsFirstRequestUntil = performance.now() + firstRequestMs;
  }

  touch(): void {
    this.lastActiveAt = performance.now();
  }

  /** A request is in flight until its router closes the connection. */
  track(router: Duplex): void {
    this.requests.set(router, performance.now());
    this.awaitsFirstRequestUntil = 0;
    const ended = (): void => {
      if (!this.requests.delete(router)) return;
      this.touch();
      if (this.requests.size === 0) this.events.emit('drained');
    };
    router.once('end', ended).once('close', ended);
  }

  recordCpu(millis: number): void {
    const earlier = this.cpuSample;
    this.cpuSample = { at: performance.now(), millis };
    if (!earlier || millis - earlier.millis > (this.cpuSample.at - earlier.at) * idleCpuShare) this.touch();
  }

  /** Whether the requests in flight end within the time. */
  async drain(limitMs: number): Promise<boolean> {
    if (this.requests.size === 0) return true;
    return endsWithin(once(this.events, 'drained'), limitMs).finally(() => this.events.removeAllListeners());
  }
}
