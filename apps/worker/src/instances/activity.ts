import { endsWithin } from '#concurrency';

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

/** What a running actor is doing: its requests in flight, both ways, and its use of the CPU. */
export class Activity {
  private readonly requests = new Map<Request, number>();
  private lastActiveAt = performance.now();
  private awaitsFirstRequestUntil = 0;
  private cpuSample: { at: number; millis: number } | undefined;

  /** 0 while a request is in flight, or is still to be expected. */
  get idleMs(): number {
    return this.requests.size > 0 || this.awaitsFirstRequest ? 0 : performance.now() - this.lastActiveAt;
  }

  get requestCount(): number {
    return this.requests.size;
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

  /** Counts a request that the program has made, until the function that this gives is called. */
  trackOutbound(cut: () => void): () => void {
    let end = (): void => {};
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.add({ ended, cut, dismiss: async () => cut() });
    return end;
  }

  recordCpu(millis: number): void {
    const earlier = this.cpuSample;
    this.cpuSample = { at: performance.now(), millis };
    if (!earlier || millis - earlier.millis > (this.cpuSample.at - earlier.at) * idleCpuShare) this.touch();
  }

  /** Whether the requests in flight end within the time. */
  drain(limitMs: number): Promise<boolean> {
    for (const request of this.requests.keys()) request.windUp?.();
    return endsWithin(Promise.all([...this.requests.keys()].map(({ ended }) => ended)), limitMs);
  }

  cutAll(): void {
    for (const request of this.requests.keys()) request.cut();
  }

  /** Ends the requests in flight, so that the program is saved knowing that they are over. */
  async dismissAll(): Promise<void> {
    await Promise.all([...this.requests.keys()].map((request) => request.dismiss()));
  }

  private add(request: Request): void {
    this.requests.set(request, performance.now());
    void request.ended.then(() => {
      this.requests.delete(request);
      this.touch();
    });
  }
}
