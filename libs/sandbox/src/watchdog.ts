const tickMs = 250;

export type Watchdog = { cancel(): void };

/**
 * Calls `expire` after `limitMs` without a change in `progress`. It counts ticks and not the clock, so that
 * a sandbox is not blamed for time in which this process stood still.
 */
export function watchdog(limitMs: number, expire: () => void, progress: () => number = () => 0): Watchdog {
  let idleMs = 0;
  let reached = progress();
  const timer = setInterval(() => {
    const earlier = reached;
    reached = progress();
    idleMs = reached === earlier ? idleMs + tickMs : 0;
    if (idleMs < limitMs) return;
    clearInterval(timer);
    expire();
  }, tickMs);
  return { cancel: () => clearInterval(timer) };
}
