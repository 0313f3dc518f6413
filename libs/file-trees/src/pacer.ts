import { setImmediate } from 'node:timers/promises';

const sliceMilliseconds = 4;

/** Below this size a blocking call costs much less than a trip through the thread pool. */
export const smallFileBytes = 64 * 1024;

/** Returns a function to await between blocking steps. It lets the event loop run every few milliseconds. */
export function pacer(signal?: AbortSignal): () => Promise<void> {
  let sliceStart = performance.now();
  return async () => {
    if (performance.now() - sliceStart > sliceMilliseconds) {
      await setImmediate();
      sliceStart = performance.now();
    }
    signal?.throwIfAborted();
  };
}
