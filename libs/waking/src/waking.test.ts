import { statusCodes, TorporError } from '#errors';
import { retryDelayMs, retryPolicy } from './retry-policy.js';

describe('retries', () => {
  it.each([
    [1, 5000, ['RESOURCE_EXHAUSTED', 'FAILED_PRECONDITION', 'ABORTED', 'UNAVAILABLE']],
    [0, 15_000, ['ABORTED']],
  ])('with a parking limit of %d last %d ms and are for %j', (limit, windowMs, codes) => {
    const policy = retryPolicy(limit);
    const retried = statusCodes.filter((code) =>
      policy.retries(new TorporError({ code, reason: 'ANY', message: '' })),
    );
    expect([policy.windowMs, retried]).toEqual([windowMs, codes]);
  });

  it.each(['ACTOR_HELD', 'CANNOT_MOUNT'])('are not for %s, which only a person can lift', (reason) => {
    expect(
      retryPolicy(1).retries(new TorporError({ code: 'FAILED_PRECONDITION', reason, message: '' })),
    ).toBe(false);
  });

  it.each([
    [0, 100],
    [10, 259.4],
  ])('number %d comes after %d ms, give or take a tenth', (retry, delayMs) => {
    const deviations = Array.from({ length: 100 }, () => Math.abs(retryDelayMs(retry) / delayMs - 1));
    expect(Math.max(...deviations)).toBeLessThan(0.101);
  });
});
