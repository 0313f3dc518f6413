import { backoff, pause, unlessAborted } from '#concurrency';
import { messageOf, TorporError } from '#errors';

const catchUpLimitMs = 15_000;

/** Without the statement, which the driver puts before the cause. */
export const postgresFailed = (error: unknown): string =>
  `Postgres failed (${messageOf(error).split(' - ').at(-1)})`;

/**
 * Repeats a read of rows that follow a stream, for as long as they are behind or Postgres fails. `read` gives
 * undefined while they are behind.
 */
export async function onceCaughtUp<Result>(
  { what, whenBehind }: { what: string; whenBehind: string },
  stopping: AbortSignal,
  read: () => Promise<{ result: Result } | undefined>,
): Promise<Result> {
  const deadline = AbortSignal.timeout(catchUpLimitMs);
  let obstacle = whenBehind;
  for (let attempt = 0; !deadline.aborted; attempt++) {
    try {
      const answer = await unlessAborted(read(), deadline);
      if (answer) return answer.result;
    } catch (error) {
      if (error instanceof TorporError) throw error;
      if (!deadline.aborted) obstacle = postgresFailed(error);
    }
    await pause(backoff(attempt, 4, 250), stopping);
  }
  const message = `Cannot read the ${what} now: ${obstacle}. Try again.`;
  throw new TorporError({ code: 'UNAVAILABLE', reason: 'PROJECTION_BEHIND', message });
}
