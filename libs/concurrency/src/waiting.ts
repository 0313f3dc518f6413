import { setTimeout as delay } from 'node:timers/promises';

/** Waits for a time. Rejects with the signal's own reason, so that callers see why the wait ended. */
export async function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  try {
    await delay(milliseconds, undefined, { signal });
  } catch (error) {
    throw signal?.reason ?? error;
  }
}

/** The wait before retry number `attempt` (from 0): doubling up to a limit, with jitter. */
export const backoff = (attempt: number, firstMs: number, limitMs: number): number =>
  Math.min(limitMs, firstMs * 2 ** attempt) * (0.75 + Math.random() / 4);

/** Stops waiting for work when the signal aborts. The work itself goes on. */
export function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort, { once: true });
    const settling =
      <Value>(settle: (value: Value) => void) =>
      (value: Value): void => {
        signal.removeEventListener('abort', abort);
        settle(value);
      };
    work.then(settling(resolve), settling(reject));
  });
}

/** Whether the work ends within the time. The work itself goes on, and its failure is passed on. */
export async function endsWithin(work: Promise<unknown>, milliseconds: number): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, milliseconds, false);
  });
  try {
    return await Promise.race([work.then(() => true), timeUp]);
  } finally {
    clearTimeout(timer);
  }
}
