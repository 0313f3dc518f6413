import { nodeOf, principalOfCertificate } from './certificates.js';

const current = 'Jan  1 00:00:00 2999 GMT';

test.each([
  ['DNS:a.test, URI:spiffe://a/first, URI:spiffe://a/second', 'certificate:spiffe://a/first'],
  ['URI:"spiffe://a/b\\u002c URI:c"', 'certificate:spiffe://a/b, URI:c'],
  ['DNS:"a\\u002c URI:spiffe://a/b"', undefined],
  ['URI:root', 'certificate:root'],
  ['URI:spiffe://substrate-actor.local/actor/a/b', undefined],
  [undefined, undefined],
])('a certificate for %s identifies %s', (subjectaltname, principal) => {
  expect(principalOfCertificate({ subjectaltname, valid_to: current })).toBe(principal);
});

test('a certificate that has expired identifies nobody', () => {
  const certificate = { subjectaltname: 'URI:spiffe://a/b', valid_to: 'Jan  1 00:00:00 2020 GMT' };
  expect(principalOfCertificate(certificate)).toBeUndefined();
});

test.each([
  ['certificate:spiffe://torpor.local/node/worker-0.host', 'worker-0.host'],
  ['certificate:spiffe://torpor.local/node/', undefined],
  ['certificate:spiffe://torpor.local/node/a/b', undefined],
  ['spiffe://torpor.local/node/a', undefined],
])('the node of %s is %s', (principal, node) => {
  expect(nodeOf(principal)).toBe(node);
});
