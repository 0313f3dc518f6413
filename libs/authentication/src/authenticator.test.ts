import 'reflect-metadata';
import { TorporError } from '#errors';
import { Authenticator } from './authenticator.js';
import { watchAccess, watchAccessAfterWait } from './watch.js';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

/** An identity service that knows the token "good", and answers as of the moment it is asked. */
function setUp(delayMs = 0) {
  const identity = { asked: 0, isRevoked: false, isSilent: false };
  async function call(_: unknown, { token }: { token: string }) {
    identity.asked++;
    const isValid = token === 'good' && !identity.isRevoked;
    await new Promise((resolve) => identity.isSilent || setTimeout(resolve, delayMs));
    if (isValid) return { principal: 'user:ann', grants: [] };
    throw new TorporError({ code: 'UNAUTHENTICATED', reason: 'TOKEN_INVALID', message: '' });
  }
  const authenticator = new Authenticator({ call } as never);
  const outcomeOf = (token: string, source = 'here') =>
    authenticator.authenticate({ token }, source).then(
      () => 'ok',
      ({ reason }) => reason,
    );

  async function openStream() {
    const watch = { credential: { token: 'good' }, source: 'here', check() {}, end: jest.fn() };
    const authenticating = authenticator.authenticate(watch.credential, watch.source);
    await jest.advanceTimersByTimeAsync(delayMs);
    watchAccess(authenticator, { ...watch, authentication: await authenticating });
    return watch.end;
  }
  return { authenticator, identity, outcomeOf, openStream };
}

describe.each([0, 400])('when identity takes %d ms to answer', (delayMs) => {
  test.each([
    ['isRevoked', 'TOKEN_INVALID'],
    ['isSilent', 'ACCESS_UNCONFIRMED'],
  ] as const)('a stream lasts, and ends within 2 s of %s at any moment', async (change, reason) => {
    for (let afterMs = 5000; afterMs < 6500; afterMs += 100) {
      const { identity, openStream } = setUp(delayMs);
      const end = await openStream();
      await jest.advanceTimersByTimeAsync(afterMs);
      expect(end).not.toHaveBeenCalled();
      identity[change] = true;
      await jest.advanceTimersByTimeAsync(2000);
      expect(end.mock.calls).toMatchObject([[{ reason }]]);
    }
  });
});

test.each([
  ['nothing', []],
  ['isRevoked', [[{ reason: 'TOKEN_INVALID' }]]],
] as const)(
  'after a long wait, and %s, a request is judged afresh before it passes',
  async (change, endings) => {
    const { authenticator, identity } = setUp(400);
    const watch = { credential: { token: 'good' }, source: 'here', check() {}, end: jest.fn() };
    const admitting = authenticator.authenticate(watch.credential, watch.source);
    await jest.advanceTimersByTimeAsync(10_000);
    identity.isRevoked = change === 'isRevoked';
    const passed = jest.fn(() => [...watch.end.mock.calls]);
    void watchAccessAfterWait(authenticator, { ...watch, authentication: await admitting }).then(passed);
    await jest.advanceTimersByTimeAsync(5000);
    expect(passed.mock.results).toMatchObject([{ value: endings }]);
    expect(watch.end.mock.calls).toMatchObject(endings);
  },
);

test('an answer serves the calls of one second, and no more', async () => {
  const { identity, outcomeOf, openStream } = setUp();
  await openStream();
  identity.isRevoked = true;
  expect([await outcomeOf('good'), identity.asked]).toEqual(['ok', 1]);
  await jest.advanceTimersByTimeAsync(1001);
  expect(await outcomeOf('good')).toBe('TOKEN_INVALID');
});

test('a flood of bad tokens is bounded, and holds up no token that is known', async () => {
  jest.useRealTimers();
  const { authenticator, identity, outcomeOf } = setUp();
  await outcomeOf('good');
  authenticator.forgetAnswers();
  const flood = Array.from({ length: 300 }, (_, n) => outcomeOf(`bad ${n}`, `2001:db8::${n}`));
  expect(await outcomeOf('good')).toBe('ok');
  expect(identity.asked).toBeLessThanOrEqual(2 + 8);
  const outcomes = await Promise.all(flood);
  expect(outcomes.filter((outcome) => outcome === 'TOO_MANY_NEW_CREDENTIALS')).toHaveLength(300 - 256);
  expect(identity.asked).toBe(2 + 256);
});
