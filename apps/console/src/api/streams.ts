import { isPassing, reasonOf } from './failures.js';

const longestPauseMs = 5000;

/** With the pauses between them, about five minutes. */
export const mostReconnects = 60;

/** A stream that is cut fails with a code of the client library's choosing, and no reason. */
export const isOutage = (error: unknown): boolean => isPassing(error) || reasonOf(error) === undefined;

export const pauseAfter = (failures: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, Math.min(250 * 2 ** failures, longestPauseMs)));

/**
 * Runs a stream while the tab is visible, until the function that it gives is called. All tabs share six connections
 * to the gateway, so a hidden one gives its own up.
 */
export function whileVisible(run: (stop: AbortSignal) => Promise<void>): () => void {
  let current = new AbortController();
  function restart(): void {
    current.abort();
    current = new AbortController();
    if (!document.hidden) void run(current.signal);
  }
  restart();
  document.addEventListener('visibilitychange', restart);
  return () => {
    document.removeEventListener('visibilitychange', restart);
    current.abort();
  };
}
