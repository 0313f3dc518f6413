import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeCertificate, temporaryDirectory } from '#test-harness';
import {
  allListenersUseTls,
  optionalClientCertificates,
  postgresConnection,
  readServerPems,
} from './index.js';

const { certFile, keyFile } = makeCertificate();
const good = { TORPOR_TLS_CERT: certFile, TORPOR_TLS_KEY: keyFile };

function given<Result>(variables: NodeJS.ProcessEnv, read: () => Result) {
  const replaced = jest.replaceProperty(process, 'env', variables);
  try {
    return read();
  } finally {
    replaced.restore();
  }
}

test('a certificate is for all listeners unless it has a port of its own', () => {
  const settings = [{}, good, { ...good, TORPOR_TLS_PORT: '7443' }];
  expect(settings.map((variables) => given(variables, allListenersUseTls))).toEqual([false, true, false]);
});

test('no client certificate is asked for without a CA for it', () => {
  const asks = (variables: NodeJS.ProcessEnv) =>
    optionalClientCertificates(given(variables, readServerPems)).requestCert;
  expect([asks(good), asks({ ...good, TORPOR_TLS_CLIENT_CA: certFile })]).toEqual([false, true]);
});

test.each([
  ['TORPOR_TLS_KEY is not set', { TORPOR_TLS_KEY: '' }],
  ['TORPOR_TLS_CERT names a file that cannot be read', { TORPOR_TLS_CERT: `${certFile}.missing` }],
  ['which is not a certificate in PEM', { TORPOR_TLS_CLIENT_CA: keyFile }],
  ['which is not an unencrypted private key', { TORPOR_TLS_KEY: certFile }],
  ['TORPOR_TLS_KEY is not the key of', { TORPOR_TLS_KEY: makeCertificate().keyFile }],
  ['TORPOR_TLS_KEY must name a file', { TORPOR_TLS_KEY: readFileSync(keyFile, 'utf8') }],
])('says in one line: %s', (fault, changes) => {
  expect(() => given({ ...good, ...changes }, readServerPems)).toThrow(
    new RegExp(`^Correct the environment: .*${fault}.*$`),
  );
});

test.each([
  ['UTF-8', (text: string) => Buffer.from(text)],
  ['UTF-8, converted twice,', (text: string) => Buffer.from(text.replaceAll('\n', '\r\n'))],
  ['UTF-16', (text: string) => Buffer.from(text, 'utf16le')],
  ['big-endian UTF-16', (text: string) => Buffer.from(text, 'utf16le').swap16()],
])('reads a file that was saved as %s with a byte-order mark and CRLF', (_encoding, encode) => {
  const [saved, pem] = [join(temporaryDirectory(), 'cert.pem'), readFileSync(certFile, 'utf8')];
  writeFileSync(saved, encode(`\uFEFF${pem.replaceAll('\n', '\r\n')}`));
  expect(given({ ...good, TORPOR_TLS_CERT: saved }, readServerPems).cert).toBe(pem);
});

test.each(['sslmode=require', 'sslmode=verify-full', 'ssl=true'])(
  'verifies Postgres by its address for %s',
  (query) => {
    const url = 'postgres://torpor@[::1]/torpor';
    expect(given({ TORPOR_CA_FILE: certFile }, () => postgresConnection(`${url}?${query}`))).toEqual({
      connectionString: url,
      ssl: { host: '::1', ca: readFileSync(certFile, 'utf8') },
    });
  },
);
