import { isPassing, reasonOf } from '../../api/failures.js';

const longestPauseMs = 5000;

/** With the pauses between them, about five minutes. */
export const mostReconnects = 60;

/** A stream that is cut fails with a code of the client library's choosing, and no reason. */
export const isOutage = (error: unknown): boolean => isPassing(error) || reasonOf(error) === undefined;

export const pauseAfter = (failures: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, Math.min(250 * 2 ** failures, longestPauseMs)));
