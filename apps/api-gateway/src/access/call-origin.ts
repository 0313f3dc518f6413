import { isLoopbackHost } from '#service-host';
import type { ApiCall } from '../transport/api-call.js';

export type Origin = Pick<ApiCall, 'peerAddress' | 'header'>;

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

const hasAny = ({ header }: Origin, names: string[]): boolean =>
  names.some((name) => header(name) !== undefined);

export const isFromWebPage = (origin: Origin): boolean => hasAny(origin, browserHeaders);

/** A reverse proxy on this machine also calls from loopback, but does so for a stranger. */
export function whyNotLocal(origin: Origin): string | undefined {
  if (!isLoopbackHost(origin.peerAddress)) return 'it comes from another machine';
  // Another name for this machine is a proxy's, or that of a page whose DNS was pointed here.
  const host = (origin.header('host') ?? '').replace(/:\d+$/, '');
  return hasAny(origin, proxyHeaders) || !isLoopbackHost(host)
    ? 'it seems to come through a proxy'
    : undefined;
}

export const bearerTokenOf = ({ header }: Origin): string | undefined =>
  /^Bearer +(\S+)$/i.exec(header('authorization') ?? '')?.[1];
