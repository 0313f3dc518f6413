import { TorporError } from '#errors';
import { CallerRates, networkOf } from './caller-rates.js';
import { type RateLimited, RateLimiter } from './rate-limiter.js';

function setUp(perSecond: number, burst: number) {
  const clock = { ms: 0 };
  const limiter = new RateLimiter({ name: 'calls', perSecond, burst }, () => clock.ms);
  const refusalOf = (caller: string) => {
    try {
      return void limiter.take(caller);
    } catch (error) {
      return error as RateLimited;
    }
  };
  const admitted = (caller: string, tries = 100) =>
    Array.from({ length: tries }).filter(() => !refusalOf(caller)).length;
  return { clock, refusalOf, admitted };
}

describe('a rate limiter', () => {
  it('admits a burst, then the rate, for each caller by itself', () => {
    const { clock, admitted } = setUp(2, 5);
    expect([admitted('a'), admitted('a'), admitted('b')]).toEqual([5, 0, 5]);
    clock.ms += 1500;
    expect(admitted('a')).toBe(3);
    clock.ms += 3_600_000;
    expect(admitted('a')).toBe(5);
  });

  it('names the limit, and a wait after which the call is admitted', () => {
    const { clock, admitted, refusalOf } = setUp(0.1, 1);
    admitted('a');
    clock.ms += 2500;
    expect(refusalOf('a')).toMatchObject({
      code: 'RESOURCE_EXHAUSTED',
      reason: 'RATE_LIMITED',
      message: 'The rate limit "calls" allows each caller 6 a minute, and 1 at once. Try again in 8 s.',
      retryAfterSeconds: 8,
    });
    clock.ms += 8000;
    expect(admitted('a')).toBe(1);
  });

  it('forgets quiet callers in a crowd, but not one that keeps trying', () => {
    const { admitted } = setUp(1, 1);
    admitted('quiet');
    admitted('flood');
    for (let index = 0; index < 30_000; index++) {
      admitted(`caller ${index}`, 1);
      if (index % 1000 === 0) admitted('flood', 1);
    }
    expect([admitted('quiet'), admitted('flood')]).toEqual([1, 0]);
  });

  it('is off at 0', () => expect(setUp(0, 0).admitted('a')).toBe(100));
});

describe("a listener's limit", () => {
  const badToken = new TorporError({ code: 'UNAUTHENTICATED', reason: 'TOKEN_INVALID', message: '' });
  /** A burst of one. */
  const rates = () => new CallerRates('calls', 0.25, 'root');
  const call = (limit: CallerRates, principal: string, address: string) =>
    limit
      .countAuthenticated(address, async () => principal || Promise.reject(badToken), String)
      .then(
        () => 'ok',
        (error) => error.reason,
      );

  beforeEach(() => jest.spyOn(performance, 'now').mockReturnValue(0));
  afterEach(() => jest.restoreAllMocks());

  it('follows a principal from address to address, and spares the exempt one', async () => {
    const limit = rates();
    expect([await call(limit, 'ann', 'x'), await call(limit, 'ann', 'y')]).toEqual(['ok', 'RATE_LIMITED']);
    expect([await call(limit, 'root', 'x'), await call(limit, 'root', 'x')]).toEqual(['ok', 'ok']);
  });

  it('counts bad tokens against their address, and not against the good ones there', async () => {
    const limit = rates();
    expect([await call(limit, '', 'x'), await call(limit, '', 'x'), await call(limit, 'ann', 'x')]).toEqual([
      'TOKEN_INVALID',
      'RATE_LIMITED',
      'ok',
    ]);
  });

  it.each([
    ['192.0.2.7', '192.0.2.7'],
    ['::ffff:192.0.2.7', '192.0.2.7'],
    ['2001:db8:1:2:3:4:5:6', '2001:db8:1:2::/64'],
    ['2001:db8::5:6', '2001:db8:0:0::/64'],
    ['2001:db8::4:5:6:7:8', '2001:db8:0:4::/64'],
    ['fe80::1%eth0', 'fe80:0:0:0::/64'],
    ['', ''],
  ])('knows %s as %s', (address, network) => expect(networkOf(address)).toBe(network));
});
