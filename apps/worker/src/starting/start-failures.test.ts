import { TorporError } from '#errors';
import { verdictOf } from './start-failures.js';

const runscFailed = (why: string) =>
  new TorporError({
    code: 'INTERNAL',
    reason: 'SANDBOX_RUNTIME_FAILED',
    message: `runsc restore failed: ${why}`,
  });

it('leaves the actor asleep when runsc itself finds the CPU unfit', () => {
  expect(verdictOf(runscFailed('incompatible FeatureSet: missing features: map[la57:{}]'))).toEqual({
    refusal: {
      code: 'FAILED_PRECONDITION',
      reason: 'INCOMPATIBLE_CPU',
      message: expect.stringContaining('la57'),
    },
  });
});

it('crashes it for any other failure of runsc', () => {
  expect(verdictOf(runscFailed('bad magic header'))).toMatchObject({
    crash: { reason: 'SANDBOX_RUNTIME_FAILED' },
  });
});

it.each(['EIO', 'EMFILE', 'ENOMEM'])("does not blame it for the machine's %s", (code) => {
  expect(verdictOf(Object.assign(new Error(code), { code }))).toMatchObject({
    refusal: { code: 'UNAVAILABLE' },
  });
});
