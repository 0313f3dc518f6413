import { readFileSync } from 'node:fs';
import { makeCertificate } from '#test-harness';
import { readTlsSettings } from './tls-settings.js';

const { certFile, keyFile } = makeCertificate();
const good = { TORPOR_TLS_PORT: '7443', TORPOR_TLS_CERT: certFile, TORPOR_TLS_KEY: keyFile };

function settingsOf(variables: NodeJS.ProcessEnv) {
  const replaced = jest.replaceProperty(process, 'env', variables);
  try {
    return readTlsSettings();
  } finally {
    replaced.restore();
  }
}

test('there is no TLS port unless one is asked for, and no client certificate without a CA for it', () => {
  expect(settingsOf({})).toBeUndefined();
  const asksForCertificate = (variables: NodeJS.ProcessEnv) =>
    settingsOf(variables)?.credentials._getConstructorOptions()?.requestCert;
  expect(asksForCertificate(good)).toBe(false);
  expect(asksForCertificate({ ...good, TORPOR_TLS_CLIENT_CA: certFile })).toBe(true);
});

test.each([
  ['TORPOR_TLS_PORT is not set', { TORPOR_TLS_PORT: '' }],
  ['TORPOR_TLS_KEY is not set', { TORPOR_TLS_KEY: '' }],
  ['TORPOR_TLS_CERT names a file that cannot be read', { TORPOR_TLS_CERT: `${certFile}.missing` }],
  ['which is not a certificate in PEM', { TORPOR_TLS_CLIENT_CA: keyFile }],
  ['which is not an unencrypted private key', { TORPOR_TLS_KEY: certFile }],
  ['TORPOR_TLS_KEY is not the key of', { TORPOR_TLS_KEY: makeCertificate().keyFile }],
  ['TORPOR_TLS_KEY must name a file', { TORPOR_TLS_KEY: readFileSync(keyFile, 'utf8') }],
])('says in one line: %s', (fault, changes) => {
  expect(() => settingsOf({ ...good, ...changes })).toThrow(
    new RegExp(`^Correct the environment: .*${fault}.*$`),
  );
});
