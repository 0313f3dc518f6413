export const stopSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Aborts at the first signal to stop. Later ones change nothing: npm passes on a Ctrl-C that the terminal has already delivered. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of stopSignals) process.on(name, () => controller.abort());
  return controller.signal;
}
