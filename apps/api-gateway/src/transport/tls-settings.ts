import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { ServerCredentials } from '@grpc/grpc-js';
import { z } from 'zod';
import { messageOf, TorporError } from '#errors';
import { portVariable, readEnvironment } from '#service-host';

type TlsFiles = { cert: Buffer; key: Buffer; ca?: Buffer };

/** Asks for a client certificate without demanding one, which `createSsl` cannot do. */
class OptionalClientCertificates extends ServerCredentials {
  constructor(files: TlsFiles) {
    // Without a CA of its own, Node would accept certificates from every public one.
    super({ requestCert: files.ca !== undefined, rejectUnauthorized: false }, files);
  }

  override _equals(other: ServerCredentials): boolean {
    return other === this;
  }
}

const variables = z.object({
  TORPOR_TLS_PORT: portVariable.min(1),
  TORPOR_TLS_CERT: z.string(),
  TORPOR_TLS_KEY: z.string(),
  TORPOR_TLS_CLIENT_CA: z.string().optional(),
});

const misconfigured = (fault: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'BAD_CONFIGURATION',
    message: `Correct the environment: ${fault}.`,
  });

function checked<Result>(fault: string, attempt: () => Result): Result {
  try {
    return attempt();
  } catch (cause) {
    throw misconfigured(`${fault} (${messageOf(cause)})`);
  }
}

function readPem(variable: string, path: string, content: string, parse: (pem: Buffer) => unknown): Buffer {
  // The error of a failed read would repeat it.
  if (path.includes('-----BEGIN')) throw misconfigured(`${variable} must name a file, not hold its content`);
  const pem = checked(`${variable} names a file that cannot be read`, () => readFileSync(path));
  checked(`${variable} names ${path}, which is not ${content} in PEM`, () => parse(pem));
  return pem;
}

/** As text, so that DER is refused: TLS would take it for an empty list. */
const readCertificates = (variable: string, path: string): Buffer =>
  readPem(variable, path, 'a certificate', (pem) => new X509Certificate(pem.toString()));

/** Undefined if the operator asks for no TLS port. */
export function readTlsSettings(): { port: number; credentials: ServerCredentials } | undefined {
  if (!Object.keys(variables.shape).some((name) => process.env[name])) return undefined;
  const given = readEnvironment(variables.shape);
  const files: TlsFiles = {
    cert: readCertificates('TORPOR_TLS_CERT', given.TORPOR_TLS_CERT),
    key: readPem('TORPOR_TLS_KEY', given.TORPOR_TLS_KEY, 'an unencrypted private key', (key) =>
      createPrivateKey({ key, passphrase: '' }),
    ),
    ca: given.TORPOR_TLS_CLIENT_CA
      ? readCertificates('TORPOR_TLS_CLIENT_CA', given.TORPOR_TLS_CLIENT_CA)
      : undefined,
  };
  if (!new X509Certificate(files.cert).checkPrivateKey(createPrivateKey(files.key)))
    throw misconfigured('TORPOR_TLS_KEY is not the key of the first certificate in TORPOR_TLS_CERT');
  checked('TLS cannot use TORPOR_TLS_CERT', () => createSecureContext(files));
  return { port: given.TORPOR_TLS_PORT, credentials: new OptionalClientCertificates(files) };
}
