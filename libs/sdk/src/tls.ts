import { createPrivateKey, X509Certificate } from 'node:crypto';
import { messageOf, TorporError } from '#errors';
import { readPemFile } from '#tls';

/** Paths of PEM files, for a grpcs:// or https:// endpoint. */
export type TlsOptions = {
  /** The authorities that may vouch for the server. Default: that of a local `torpor up --tls`, TORPOR_CA_FILE, then Node's own. */
  caFile?: string;
  /** A client certificate, then its intermediates. Default: TORPOR_CERT_FILE. */
  certFile?: string;
  /** That certificate's private key. Default: TORPOR_KEY_FILE. */
  keyFile?: string;
};

export type Tls = { ca?: string; cert?: string; key?: string };

const invalid = (message: string): TorporError =>
  new TorporError({ code: 'INVALID_ARGUMENT', reason: 'INVALID_TLS_OPTIONS', message });

function readPem(
  role: string,
  path: string | undefined,
  parse: (pem: string) => unknown,
): string | undefined {
  if (!path) return undefined;
  if (path.includes('-----BEGIN')) throw invalid(`Give the path of the ${role}, not its content.`);
  try {
    const pem = readPemFile(path);
    parse(pem);
    return pem;
  } catch (cause) {
    throw invalid(`Cannot use ${path} as the ${role} (${messageOf(cause)}). Name an unencrypted PEM file.`);
  }
}

/** Undefined for an endpoint without TLS, to which the variables do not apply. */
export function readTls(baseUrl: string, { caFile, certFile, keyFile }: TlsOptions): Tls | undefined {
  if (new URL(baseUrl).protocol !== 'https:') {
    if (caFile || certFile || keyFile)
      throw invalid('Certificates need TLS. Use the endpoint grpcs://HOST:PORT.');
    return undefined;
  }
  const certificate = (pem: string): X509Certificate => new X509Certificate(pem);
  const ca = readPem('CA certificate', caFile || process.env.TORPOR_CA_FILE, certificate);
  const cert = readPem('client certificate', certFile || process.env.TORPOR_CERT_FILE, certificate);
  const key = readPem('client key', keyFile || process.env.TORPOR_KEY_FILE, (pem) =>
    createPrivateKey({ key: pem, passphrase: '' }),
  );
  const isPair = cert && key && certificate(cert).checkPrivateKey(createPrivateKey(key));
  if ((cert || key) && !isPair)
    throw invalid(
      'Give a client certificate (TORPOR_CERT_FILE) together with its own key (TORPOR_KEY_FILE).',
    );
  return { ca, cert, key };
}
