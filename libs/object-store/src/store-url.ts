import { TorporError } from '#errors';

export const defaultTimeoutMs = 30_000;

/** Never quotes the URL, which may hold a password. */
export const invalidStoreUrl = (fault: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_STORE_URL',
    message: `The URL of the store ${fault}.`,
  });

export function checkParameters({ searchParams }: URL, known: string[]): void {
  if ([...searchParams.keys()].every((name) => known.includes(name))) return;
  throw invalidStoreUrl(`has an unknown parameter: it takes ${known.join(', ')}`);
}

/** How long the store may stay silent before an operation fails. */
export function timeoutMsOf({ searchParams }: URL): number {
  const given = searchParams.get('timeout');
  if (given === null) return defaultTimeoutMs;
  if (/^[1-9]\d*$/.test(given) && Number(given) <= 3600) return Number(given) * 1000;
  throw invalidStoreUrl('needs a timeout of 1 to 3600 seconds, as in timeout=30');
}
