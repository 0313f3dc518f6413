import { type ConnectionOptions, checkServerIdentity } from 'node:tls';
import { readCertificates, readKey } from './pem-files.js';

// Both the NATS and the Postgres client begin TLS on an open socket, and do not tell Node an IP address that
// they dialled. Left alone, it would check such a server's certificate against "localhost".

const bare = (hostname: string): string => hostname.replace(/^\[|\]$/g, '');

/** The authorities that may vouch for a server. Undefined for those that come with Node. */
export const trustedAuthorities = (caFile = process.env.TORPOR_CA_FILE): string | undefined =>
  caFile ? readCertificates('TORPOR_CA_FILE', caFile) : undefined;

/** Undefined unless a URL says tls://. The client reads `ca` at each connection, so the file may change. */
export function natsTls(servers: URL[], caFile?: string): { readonly ca?: string } | undefined {
  if (!servers.some(({ protocol }) => protocol === 'tls:')) return undefined;
  trustedAuthorities(caFile);
  const options: ConnectionOptions & { readonly ca?: string } = {
    get ca() {
      return trustedAuthorities(caFile);
    },
    // The servers of a cluster stand in for each other.
    checkServerIdentity(_dialled, certificate) {
      const faults = servers.map(({ hostname }) => checkServerIdentity(bare(hostname), certificate));
      return faults.every(Boolean) ? faults[0] : undefined;
    },
  };
  return options;
}

export const redisTls = (url: string): { tls?: ConnectionOptions } =>
  new URL(url).protocol === 'rediss:' ? { tls: { ca: trustedAuthorities() } } : {};

/** Any `sslmode` but `disable` and `no-verify` means TLS with the server's certificate and name verified. */
export function postgresConnection(address: string): { connectionString: string; ssl?: ConnectionOptions } {
  const url = new URL(address);
  const [ssl, mode, root, cert, key] = ['ssl', 'sslmode', 'sslrootcert', 'sslcert', 'sslkey'].map((name) => {
    const value = url.searchParams.get(name);
    url.searchParams.delete(name);
    return value;
  });
  const isAskedFor = mode || root || cert || ssl === 'true' || ssl === '1';
  if (!isAskedFor || mode === 'disable' || mode === 'no-verify') return { connectionString: address };
  return {
    connectionString: url.href,
    ssl: {
      host: url.searchParams.get('host') ?? bare(url.hostname),
      ca: root ? readCertificates('sslrootcert', root) : trustedAuthorities(),
      ...(cert && { cert: readCertificates('sslcert', cert) }),
      ...(key && { key: readKey('sslkey', key) }),
    },
  };
}
