import { backoff, pause } from '#concurrency';
import { hasCode } from '#errors';

const maxRetries = 5;

/** Repeats a read and the write that depends on it, when another write came between the two. */
export async function retryingConflicts<Result>(readAndWrite: () => Promise<Result>): Promise<Result> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await readAndWrite();
    } catch (error) {
      if (attempt === maxRetries || !hasCode(error, 'ABORTED', 'ALREADY_EXISTS')) throw error;
      await pause(backoff(attempt, 50, 1000));
    }
  }
}
