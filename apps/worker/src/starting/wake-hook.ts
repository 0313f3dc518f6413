import { randomBytes } from 'node:crypto';
import { backoff, pause } from '#concurrency';
import { present } from '#domain';
import { hasReason, messageOf, TorporError } from '#errors';
import type { WakeHook } from '#protocol';
import type { Instance } from '../instances/instance.js';
import { statusOf } from './http-call.js';

const limitSeconds = 30;

/** Tells a restored program who it now is, and gives it fresh randomness. It gets no traffic unless it agrees. */
export async function callWakeHook(
  { sandbox, actor, signal }: Instance,
  { port, path }: WakeHook,
): Promise<void> {
  const body = JSON.stringify({ ...actor, seed: randomBytes(32).toString('hex') });
  const call = { port, path, method: 'POST', headers: { 'content-type': 'application/json' }, body };
  const limit = AbortSignal.timeout(limitSeconds * 1000);
  let answer: number | string | undefined;
  for (let attempt = 0; answer === undefined; attempt++) {
    try {
      answer = await statusOf(present(sandbox), call, limit);
    } catch (error) {
      // Only a call that never arrived is repeated.
      if (hasReason(error, 'PORT_CLOSED') && !limit.aborted) await pause(backoff(attempt, 10, 100), signal);
      else answer = limit.aborted ? `no answer within ${limitSeconds} s` : messageOf(error);
    }
  }
  if (typeof answer === 'number' && answer >= 200 && answer < 300) return;
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'WAKE_HOOK_FAILED',
    message: `its wake hook, POST ${path} on port ${port}, must answer with a 2xx status. It got: ${answer}`,
  });
}
