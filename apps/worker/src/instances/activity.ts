import { endsWithin, pause } from '#concurrency';
import { present } from '#domain';

/** Up to this share of one core, an actor counts as idle. It lets a timer tick now and then. */
const idleCpuShare = 0.03;

/** How long a woken actor is left alone for the request that woke it to arrive. */
const firstRequestMs = 1000;

/** A request older than this is unlikely to end while others are held back for it. */
export const shortRequestMs = 1000;

type Request = {
  ended: Promise<void>;
  /** For a connection that may carry another request after this one: asks that it does not. */
  windUp?(): void;
  /** Ends it early, in bounded time. */
  dismiss(): Promise<void>;
  /** Ends it at once, as a failure. */
  cut(): void;
};

/** Says whether a request could stay open now while its actor sleeps. */
type Excuse = () => boolean;

const drainCheckMs = 50;

const isRecent = (time: number): boolean => performance.now() - time < shortRequestMs;

/** What a running actor is doing: its requests in flight, both ways, and its use of the CPU. */
export class Activity {
  private readonly requests = new Map<Request, number>();
  private readonly excuses = new WeakMap<Request, Excuse>();
  private lastActiveAt = performance.now();
  private awaitsFirstRequestUntil = 0;
  private cpuSample: { at: number; millis: number } | undefined;

  /** 0 while a request is in flight, or is still to be expected. */
  get idleMs(): number {
    return this.pressing.length > 0 || this.awaitsFirstRequest ? 0 : performance.now() - this.lastActiveAt;
  }

  /** Without those that can stay open while it sleeps. */
  get requestCount(): number {
    return this.pressing.length;
  }

  /** Whether a suspend now would neither waste its wake nor wait for a long request. */
  get canYield(): boolean {
    const areShort = this.pressing.every((request) => isRecent(present(this.requests.get(request))));
    return areShort && !this.awaitsFirstRequest && !this.worksForKept;
  }

  /** Work for a connection that stays open would stand still in a sleep, and nothing might come to end that. */
  private get worksForKept(): boolean {
    return isRecent(this.lastActiveAt) && this.pressing.length < this.requests.size;
  }

  /** The requests that keep it awake. */
  private get pressing(): Request[] {
    return [...this.requests.keys()].filter((request) => !this.excuses.get(request)?.());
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

  assumeIdleFor(milliseconds: number): void {
    this.lastActiveAt = performance.now() - milliseconds;
  }

  track(request: Request): void {
    this.awaitsFirstRequestUntil = 0;
    this.add(request);
  }

  /** Its connection has begun another request. */
  renew(request: Request): void {
    if (this.requests.delete(request)) this.requests.set(request, performance.now());
  }

  excuse(request: Request, excuse: Excuse): void {
    this.excuses.set(request, excuse);
  }

  /** Takes on the requests that stayed open while the actor slept. */
  inherit(earlier: Activity): void {
    for (const request of earlier.requests.keys()) this.add(request, earlier.excuses.get(request));
  }

  /** Counts a request that has no tunnel, as the program's own have none, until the result is called. */
  trackOutbound(cut: () => void, excuse?: Excuse): () => void {
    let end = (): void => {};
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.add({ ended, cut, dismiss: async () => cut() }, excuse);
    return end;
  }

  recordCpu(millis: number): void {
    const earlier = this.cpuSample;
    this.cpuSample = { at: performance.now(), millis };
    if (!earlier || millis - earlier.millis > (this.cpuSample.at - earlier.at) * idleCpuShare) this.touch();
  }

  /** Whether the requests in flight end within the time, or come to where they can stay open. */
  async drain(limitMs: number, { runsOn } = { runsOn: false }): Promise<boolean> {
    for (const request of this.requests.keys()) request.windUp?.();
    const giveUpAt = performance.now() + limitMs;
    for (;;) {
      const ends = this.pressing.map(({ ended }) => ended);
      if (ends.length === 0 && (runsOn || !this.worksForKept)) return true;
      const waitMs = Math.min(giveUpAt - performance.now(), drainCheckMs);
      if (waitMs <= 0) return false;
      await (ends.length > 0 ? endsWithin(Promise.all(ends), waitMs) : pause(waitMs));
    }
  }

  cutAll(): void {
    for (const request of this.requests.keys()) request.cut();
  }

  /** Ends the requests that cannot stay open, so that the program is saved knowing that they are over. */
  async dismissAll(): Promise<void> {
    await Promise.all(this.pressing.map((request) => request.dismiss()));
  }

  private add(request: Request, excuse?: Excuse): void {
    if (excuse) this.excuse(request, excuse);
    this.requests.set(request, performance.now());
    void request.ended.then(() => {
      this.requests.delete(request);
      this.touch();
    });
  }
}
