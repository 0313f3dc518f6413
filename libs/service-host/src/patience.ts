import { backoff, pause } from '#concurrency';
import { hasCode, hasReason, messageOf, TorporError } from '#errors';
import { loggerFor } from '#telemetry';
import { readVariable } from './environment.js';
import { thisProcess } from './this-process.js';

const remindEveryMs = 10_000;
const log = loggerFor('service-host');

/** JetStream fails in many ways while its servers meet and elect their leaders. */
const mayPass = (error: unknown): boolean =>
  (hasCode(error, 'UNAVAILABLE') && !hasReason(error, 'CANNOT_LISTEN')) ||
  (error as Error | undefined)?.name === 'NatsError';

/** Repeats a step of a service's start while something that it needs is away, and says so in the log and at /readyz. */
export async function patiently<Result>(service: string, step: () => Promise<Result>): Promise<Result> {
  const limitSeconds = readVariable('TORPOR_START_WAIT_SECONDS');
  const giveUpAt = performance.now() + limitSeconds * 1000;
  for (let attempt = 0, remindAt = 0; ; attempt++) {
    try {
      const result = await step();
      thisProcess.waits.delete(service);
      return result;
    } catch (cause) {
      if (!mayPass(cause)) throw cause;
      if (performance.now() >= giveUpAt) {
        const message = `${service} gave up after ${limitSeconds} s (TORPOR_START_WAIT_SECONDS): ${messageOf(cause)}`;
        throw new TorporError({ code: 'DEADLINE_EXCEEDED', reason: 'START_TOO_LONG', message, cause });
      }
      thisProcess.waits.set(service, messageOf(cause));
      if (performance.now() >= remindAt) {
        log.warn(`${service} waits to start: ${messageOf(cause)}`);
        remindAt = performance.now() + remindEveryMs;
      }
    }
    await pause(backoff(attempt, 250, 2000));
  }
}
