/** Aborts at the first signal to stop. Later ones change nothing: npm passes on a Ctrl-C that the terminal has already delivered. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => controller.abort());
  return controller.signal;
}
