import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { misconfigured } from '#errors';
import { checked, readCertificates, readKey } from './pem-files.js';

/** `ca` is for client certificates. */
export type ServerPems = { cert: string; key: string; ca?: string };

const settings = ['TORPOR_TLS_PORT', 'TORPOR_TLS_CERT', 'TORPOR_TLS_KEY', 'TORPOR_TLS_CLIENT_CA'];

function required(name: string): string {
  const path = process.env[name];
  if (path) return path;
  throw misconfigured(
    `${name} is not set: give the path of a PEM file, or unset ${settings.filter((other) => process.env[other]).join(' and ')}`,
  );
}

/** Whether the operator has set anything about the TLS of listeners. */
export const hasTlsSettings = (): boolean => settings.some((name) => process.env[name]);

/** With TORPOR_TLS_PORT, the certificate is for that port alone. */
export const allListenersUseTls = (): boolean => hasTlsSettings() && !process.env.TORPOR_TLS_PORT;

/** Reads the files afresh, and fails unless TLS can use them. */
export function readServerPems(): ServerPems {
  const { TORPOR_TLS_CLIENT_CA: clientCa } = process.env;
  const pems: ServerPems = {
    cert: readCertificates('TORPOR_TLS_CERT', required('TORPOR_TLS_CERT')),
    key: readKey('TORPOR_TLS_KEY', required('TORPOR_TLS_KEY')),
    ca: clientCa ? readCertificates('TORPOR_TLS_CLIENT_CA', clientCa) : undefined,
  };
  if (!new X509Certificate(pems.cert).checkPrivateKey(createPrivateKey(pems.key)))
    throw misconfigured('TORPOR_TLS_KEY is not the key of the first certificate in TORPOR_TLS_CERT');
  checked('TLS cannot use TORPOR_TLS_CERT', () => createSecureContext(pems));
  return pems;
}

/** Asks for a client certificate without demanding one. Without a CA of its own, Node would accept every public one. */
export const optionalClientCertificates = ({
  ca,
}: ServerPems): { requestCert: boolean; rejectUnauthorized: boolean } => ({
  requestCert: ca !== undefined,
  rejectUnauthorized: false,
});
