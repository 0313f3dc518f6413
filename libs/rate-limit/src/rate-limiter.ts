import { LRUCache } from 'lru-cache';
import { TorporError } from '#errors';

export type RateLimit = {
  /** As a refusal names it, such as "apiCalls". */
  name: string;
  /** 0 for no limit. */
  perSecond: number;
  /** How many a caller that has been quiet may make at once. */
  burst: number;
};

/** Whoever was heard from longest ago is forgotten first, and that is never the one who floods. */
const rememberedCallers = 20_000;

export class RateLimited extends TorporError {
  constructor(
    { name, perSecond, burst }: RateLimit,
    readonly retryAfterSeconds: number,
  ) {
    const rate = perSecond >= 1 ? `${perSecond} a second` : `${Number((perSecond * 60).toFixed(2))} a minute`;
    super({
      code: 'RESOURCE_EXHAUSTED',
      reason: 'RATE_LIMITED',
      message: `The rate limit "${name}" allows each caller ${rate}, and ${burst} at once. Try again in ${retryAfterSeconds} s.`,
    });
  }
}

/** A token bucket for each caller, in this process alone. */
export class RateLimiter {
  private readonly buckets = new LRUCache<string, { tokens: number; atMs: number }>({
    max: rememberedCallers,
  });

  constructor(
    private readonly limit: RateLimit,
    private readonly nowMs: () => number = () => performance.now(),
  ) {}

  /** Counts one call, or throws RateLimited. A call that is refused does not count. */
  take(caller: string): void {
    const { perSecond, burst } = this.limit;
    if (perSecond === 0) return;
    const atMs = this.nowMs();
    const last = this.buckets.get(caller) ?? { tokens: burst, atMs };
    const tokens = Math.min(burst, last.tokens + ((atMs - last.atMs) / 1000) * perSecond);
    if (tokens < 1) throw new RateLimited(this.limit, Math.ceil((1 - tokens) / perSecond));
    this.buckets.set(caller, { tokens: tokens - 1, atMs });
  }
}
