import { pause } from '#concurrency';
import { TorporError } from '#errors';
import { remark } from '../output/terminal.js';
import { formatAge } from '../output/units.js';
import type { Session } from './session.js';

const intervalMs = 250;
/** A log of a long wait shows that it is alive. */
const reminderMs = 10_000;

/** Checks until there is a result, and tells the progress on standard error. */
export async function poll<Result>(
  { flags }: Session,
  subject: string,
  check: () => Promise<{ result: Result } | { progress: string }>,
): Promise<Result> {
  const start = performance.now();
  let told = { progress: '', at: 0 };
  for (;;) {
    const outcome = await check();
    if ('result' in outcome) return outcome.result;
    const { progress } = outcome;
    const elapsed = performance.now() - start;
    if (elapsed >= flags.timeout) {
      const message = `Stopped waiting for ${subject} (${progress}). The work goes on; --timeout allows more time.`;
      throw new TorporError({ code: 'DEADLINE_EXCEEDED', reason: 'WAIT_TIMED_OUT', message });
    }
    if (progress !== told.progress || elapsed - told.at >= reminderMs) {
      remark(`Waiting for ${subject}: ${progress} (${formatAge(elapsed / 1000)})`);
      told = { progress, at: elapsed };
    }
    await pause(intervalMs);
  }
}
