import { TorporError } from '#errors';
import {
  type Connection,
  connectionFile,
  defaultDataDirectory,
  grpcEndpointOf,
  readConnection,
} from './connection.js';
import { readTls, type Tls, type TlsOptions } from './tls.js';

export type TargetOptions = TlsOptions & {
  /**
   * host:port for gRPC, grpcs://host:port for gRPC over TLS, or an http(s) URL for the Connect protocol.
   * Default: TORPOR_ENDPOINT, then `data`.
   */
  endpoint?: string;
  /** Default: TORPOR_TOKEN, then `data`. */
  token?: string;
  /** The data directory of a local `torpor up`. */
  data?: string;
};

export type Target = {
  endpoint: string;
  protocol: 'grpc' | 'connect';
  baseUrl: string;
  token?: string;
  tls?: Tls;
  /** Present if the server is the local `torpor up`. */
  local?: Connection;
};

export const howToStart = 'Start one with "torpor up", or name another with TORPOR_DATA or TORPOR_ENDPOINT.';

function parseEndpoint(endpoint: string): Target {
  const protocol = /^https?:\/\//i.test(endpoint) ? 'connect' : 'grpc';
  const address = endpoint.replace(/^grpcs:\/\//i, '');
  const baseUrl =
    protocol === 'connect' ? endpoint : `${address === endpoint ? 'http' : 'https'}://${address}`;
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  if (!url || url.username || url.password || (protocol === 'grpc' && !/^[^/?#]+:\d+$/.test(address))) {
    throw new TorporError({
      code: 'INVALID_ARGUMENT',
      reason: 'INVALID_ENDPOINT',
      message:
        'The endpoint must be HOST:PORT for gRPC, grpcs://HOST:PORT for gRPC over TLS, or an http(s) URL without a user for HTTP.',
    });
  }
  return { endpoint, protocol, baseUrl };
}

const addressOf = (endpoint: string): string =>
  new URL(parseEndpoint(endpoint).baseUrl).host.replace(/^localhost\b(?=:|$)/, '127.0.0.1');

/** The root token of the local Torpor must not travel to any other server, nor its authority vouch for one. */
const isAddressOf = (local: Connection, endpoint: string): boolean =>
  [local.grpc, local.http].map(addressOf).includes(addressOf(endpoint));

/** For a caller that needs no more of it than the local authority, and may be another user of this machine. */
function connectionIfReadable(data: string): Connection | undefined {
  try {
    return readConnection(data);
  } catch {
    return undefined;
  }
}

export function resolveTarget(options: TargetOptions): Target {
  const data = options.data || defaultDataDirectory();
  const givenEndpoint = options.endpoint || process.env.TORPOR_ENDPOINT;
  const givenToken = (options.token || process.env.TORPOR_TOKEN)?.trim();
  const local = givenEndpoint && givenToken ? connectionIfReadable(data) : readConnection(data);
  const endpoint = givenEndpoint || (local && grpcEndpointOf(local));
  if (!endpoint) {
    throw new TorporError({
      code: 'UNAVAILABLE',
      reason: 'NOT_RUNNING',
      message: `No Torpor is running here: there is no ${connectionFile(data)}. ${howToStart}`,
    });
  }
  const own = local && isAddressOf(local, endpoint) ? local : undefined;
  const token = givenToken || own?.token;
  if (token && !/^[!-~]+$/.test(token)) {
    throw new TorporError({
      code: 'INVALID_ARGUMENT',
      reason: 'INVALID_TOKEN',
      message: 'The token must be one word of printable ASCII.',
    });
  }
  const target = parseEndpoint(endpoint);
  return {
    ...target,
    token,
    local: own,
    tls: readTls(target.baseUrl, { ...options, caFile: options.caFile || own?.caFile }),
  };
}
