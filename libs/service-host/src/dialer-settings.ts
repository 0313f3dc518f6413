import { X509Certificate } from 'node:crypto';
import type { DialerSettings } from '#egress';
import { messageOf, TorporError } from '#errors';
import { readPemFile } from '#tls';
import { readVariables } from './environment.js';

function readAuthorities(file: string): string[] {
  try {
    const blocks = readPemFile(file).match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
    if (!blocks) throw new Error('it holds no PEM certificate');
    return blocks.map((block) => new X509Certificate(block).toString());
  } catch (cause) {
    const message = `TORPOR_EGRESS_CA_FILE: cannot use ${file} (${messageOf(cause)}). Give a file of PEM certificates.`;
    throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'BAD_CA_FILE', message, cause });
  }
}

/** Where the operator lets Torpor connect on a tenant's behalf. */
export function readDialerSettings(): DialerSettings {
  const given = readVariables(
    'TORPOR_EGRESS_ALLOW_RANGES',
    'TORPOR_EGRESS_HOSTS',
    'TORPOR_EGRESS_RESOLVERS',
    'TORPOR_EGRESS_CA_FILE',
  );
  return {
    allowedRanges: given.TORPOR_EGRESS_ALLOW_RANGES ?? [],
    hosts: (given.TORPOR_EGRESS_HOSTS ?? []).map((pair) => pair.split('=') as [string, string]),
    resolvers: given.TORPOR_EGRESS_RESOLVERS?.filter((server) => server !== 'none'),
    extraAuthorities: given.TORPOR_EGRESS_CA_FILE ? readAuthorities(given.TORPOR_EGRESS_CA_FILE) : [],
  };
}
