import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryDirectory } from './temporary-directory.js';

export type CertificateFiles = { certFile: string; keyFile: string };

const ellipticKey = ['ec', '-pkeyopt', 'ec_paramgen_curve:P-256'];

export const openssl = (args: string[], input?: string | Uint8Array) =>
  execFileSync('openssl', args, { input, stdio: 'pipe' }).toString();

/** Without `issuer` it is a root authority. `names` is as for subjectAltName: `URI:spiffe://a/b,DNS:c`. */
export function makeCertificate({ issuer, names }: { issuer?: CertificateFiles; names?: string } = {}) {
  const directory = temporaryDirectory();
  const files = { certFile: join(directory, 'cert.pem'), keyFile: join(directory, 'key.pem') };
  openssl([
    ...['req', '-x509', '-nodes', '-days', '2', '-newkey', ...ellipticKey],
    ...['-subj', issuer ? '/CN=leaf' : '/CN=authority', '-keyout', files.keyFile, '-out', files.certFile],
    ...(issuer
      ? ['-CA', issuer.certFile, '-CAkey', issuer.keyFile, '-addext', 'basicConstraints=CA:FALSE']
      : []),
    ...(names ? ['-addext', `subjectAltName=${names}`] : []),
  ]);
  return files;
}

/** A request in DER that asks for more than it may get. `key` is as for `openssl req -newkey`. */
export function makeSigningRequest(key = ellipticKey) {
  const directory = temporaryDirectory();
  const [keyFile, requestFile] = [join(directory, 'key.pem'), join(directory, 'request.der')];
  openssl([
    ...['req', '-nodes', '-newkey', ...key, '-keyout', keyFile, '-outform', 'DER', '-out', requestFile],
    ...[
      '-subj',
      '/CN=root',
      '-addext',
      'subjectAltName=DNS:wanted.test',
      '-addext',
      'basicConstraints=CA:TRUE',
    ],
  ]);
  return { der: new Uint8Array(readFileSync(requestFile)), keyFile };
}
