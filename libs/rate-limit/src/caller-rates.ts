import { isIPv6 } from 'node:net';
import { Denial } from '#access';
import { hasCode } from '#errors';
import { RateLimiter } from './rate-limiter.js';

/** A caller that has been quiet may make this many seconds' worth of calls at once. */
const burstSeconds = 4;

/** One host may use every address of its IPv6 network, so those count as one. */
export function networkOf(address: string): string {
  const plain = address.replace(/^::ffff:(?=[\d.]+$)/i, '').replace(/%.*/, '');
  if (!isIPv6(plain)) return plain;
  const [head = [], tail = []] = plain.split('::').map((half) => half.split(':').filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill('0'), ...tail];
  return `${groups.slice(0, 4).join(':')}::/64`;
}

/** The rate limit of a listener: by principal, and by address for a caller that has none. */
export class CallerRates {
  /** Apart, so that a crowd of addresses cannot make a principal be forgotten. */
  private readonly principals: RateLimiter;
  private readonly addresses: RateLimiter;

  constructor(
    name: string,
    perSecond: number,
    private readonly exemptPrincipal: string,
  ) {
    const limit = { name, perSecond, burst: perSecond * burstSeconds };
    this.principals = new RateLimiter(limit);
    this.addresses = new RateLimiter(limit);
  }

  countAnonymous(address: string): void {
    this.addresses.take(networkOf(address));
  }

  /** Counts a call against whoever `authenticate` finds or denies, and one that it cannot place against the address. */
  async countAuthenticated<Found>(
    address: string,
    authenticate: () => Promise<Found>,
    principalOf: (found: Found) => string,
  ): Promise<Found> {
    let found: Found;
    try {
      found = await authenticate();
    } catch (error) {
      if (hasCode(error, 'UNAUTHENTICATED')) this.countAnonymous(address);
      if (error instanceof Denial) this.countPrincipal(error.principal);
      throw error;
    }
    this.countPrincipal(principalOf(found));
    return found;
  }

  private countPrincipal(principal: string): void {
    if (principal !== this.exemptPrincipal) this.principals.take(principal);
  }
}
