import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { messageOf, misconfigured } from '#errors';

export function checked<Result>(fault: string, attempt: () => Result): Result {
  try {
    return attempt();
  } catch (cause) {
    throw misconfigured(`${fault} (${messageOf(cause)})`);
  }
}

/** PEM is ASCII, so without the other bytes it is the same whatever byte-order marks or UTF-16 an editor added. */
export const readPemFile = (path: string): string =>
  readFileSync(path, 'latin1')
    .replace(/(\r\0?)+\n?/g, '\n')
    .replace(/[^\n -~]/g, '');

function readPem(setting: string, path: string, content: string, parse: (pem: string) => unknown): string {
  // The error of a failed read would repeat it.
  if (path.includes('-----BEGIN')) throw misconfigured(`${setting} must name a file, not hold its content`);
  const pem = checked(`${setting} names a file that cannot be read`, () => readPemFile(path));
  checked(`${setting} names ${path}, which is not ${content} in PEM`, () => parse(pem));
  return pem;
}

/** It is parsed here, since TLS would take a file without certificates for an empty list. */
export const readCertificates = (setting: string, path: string): string =>
  readPem(setting, path, 'a certificate', (pem) => new X509Certificate(pem));

export const readKey = (setting: string, path: string): string =>
  readPem(setting, path, 'an unencrypted private key', (key) => createPrivateKey({ key, passphrase: '' }));
