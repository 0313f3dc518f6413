import { TorporError } from '#errors';
import { isLoopbackHost } from '#service-host';
import type { ApiCall } from '../transport/api-call.js';

type Origin = Pick<ApiCall, 'peerAddress' | 'header'>;

/** A page can send neither more nor less of these than its browser decides. */
const browserHeaders = ['origin', 'sec-fetch-site'];
const proxyHeaders = [
  'forwarded',
  'via',
  'x-forwarded-for',
  'x-forwarded-host',
  'x-forwarded-proto',
  'x-real-ip',
];

function objectionTo(
  { peerAddress, header }: Origin,
  from: 'loopback' | 'anywhere' | 'never',
): string | undefined {
  const hasAny = (names: string[]): boolean => names.some((name) => header(name) !== undefined);
  if (from === 'never') return 'this gateway has TORPOR_BOOTSTRAP=never';
  if (hasAny(browserHeaders)) return 'it comes from a web page';
  if (from === 'anywhere') return undefined;
  if (!isLoopbackHost(peerAddress)) return 'it comes from another machine';
  // Another name for this machine is a proxy's, or that of a page whose DNS was pointed here.
  const host = (header('host') ?? '').replace(/:\d+$/, '');
  return hasAny(proxyHeaders) || !isLoopbackHost(host) ? 'it seems to come through a proxy' : undefined;
}

/** A browser or a reverse proxy on this machine also calls from loopback, but does so for a stranger. */
export function checkMayBootstrap(call: Origin, from: Parameters<typeof objectionTo>[1]): void {
  const objection = objectionTo(call, from);
  if (!objection) return;
  throw new TorporError({
    code: 'PERMISSION_DENIED',
    reason: 'BOOTSTRAP_NOT_LOCAL',
    message: `Bootstrap is refused: ${objection}. Run "torpor bootstrap --endpoint 127.0.0.1:PORT" on a gateway's machine, or see TORPOR_BOOTSTRAP.`,
  });
}
