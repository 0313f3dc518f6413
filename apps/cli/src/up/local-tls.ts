import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { type ServerTls, writeCertificate, writePrivateFile } from '#servers';
import { allListenersUseTls, trustedAuthorities } from '#tls';
import { badInput } from '../bad-input.js';
import type { UpOptions } from './options.js';

/** The variables that give each kind of child its certificate, and what the private servers need. */
export type LocalTls = {
  caFile: string;
  servers: ServerTls;
  services: NodeJS.ProcessEnv;
  workers: NodeJS.ProcessEnv;
};

const loopback = ['127.0.0.1', 'localhost'];

function refuseOtherSettings({ tls }: UpOptions): void {
  const own = ['TORPOR_TLS_PORT', 'TORPOR_TLS_CERT', 'TORPOR_TLS_KEY'].filter((name) => process.env[name]);
  if (tls && own.length > 0) throw badInput(`--tls makes its own certificates. Unset ${own.join(' and ')}.`);
  if (!tls && allListenersUseTls()) {
    throw badInput(
      'TORPOR_TLS_PORT is not set, which "torpor up" needs for a certificate of yours. For TLS on every port, use --tls.',
    );
  }
}

/** Undefined without --tls. The certificates are made anew at each start. */
export async function settleTls(data: string, options: UpOptions): Promise<LocalTls | undefined> {
  refuseOtherSettings(options);
  if (!options.tls) return undefined;
  const directory = join(data, 'tls');
  const authority = await (await import('./local-authority.js')).LocalAuthority.open(directory);
  const caFile = join(directory, 'ca.pem');
  const usesOtherServers = options.natsUrl || options.postgresUrl || options.redisUrl;
  const others = usesOtherServers ? (trustedAuthorities() ?? rootCertificates.join('\n')) : '';
  writePrivateFile(caFile, authority.pem + others);

  async function variablesOf(children: string): Promise<NodeJS.ProcessEnv> {
    const [cert, key] = writeCertificate(join(directory, children), await authority.issue(loopback));
    return { TORPOR_TLS_CERT: cert, TORPOR_TLS_KEY: key, TORPOR_CA_FILE: caFile };
  }
  return {
    caFile,
    servers: { ...(await authority.issue(loopback)), caFile },
    services: await variablesOf('services'),
    workers: await variablesOf('workers'),
  };
}

/** The URL of one of the installation's HTTP ports. */
export const localUrl = (tls: LocalTls | undefined, port: number): string =>
  `${tls ? 'https' : 'http'}://127.0.0.1:${port}`;
