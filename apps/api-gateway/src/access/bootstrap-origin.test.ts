import { checkMayBootstrap } from './bootstrap-origin.js';

test.each([
  ['loopback', '127.0.0.1', {}, undefined],
  ['loopback', '::1', { host: '[::1]:7401' }, undefined],
  ['loopback', '::ffff:127.0.0.1', { host: 'localhost:7401' }, undefined],
  ['loopback', '192.0.2.1', {}, 'another machine'],
  ['loopback', '', {}, 'another machine'],
  ['loopback', '127.0.0.1', { host: 'torpor.example.test' }, 'a proxy'],
  ['loopback', '127.0.0.1', { host: '127.0.0.1.example.test' }, 'a proxy'],
  ['loopback', '127.0.0.1', { forwarded: 'for=127.0.0.1' }, 'a proxy'],
  ['anywhere', '192.0.2.1', { via: 'proxy' }, undefined],
  ['anywhere', '127.0.0.1', { 'sec-fetch-site': 'cross-site' }, 'a web page'],
  ['never', '127.0.0.1', {}, 'TORPOR_BOOTSTRAP=never'],
] as const)(
  'allowed from %s, a call from %j with %j meets the objection %s',
  (from, peerAddress, given, objection) => {
    const headers: Record<string, string> = { host: '127.0.0.1:7400', ...given };
    const check = () => checkMayBootstrap({ peerAddress, header: (name) => headers[name] }, from);
    if (objection) expect(check).toThrow(objection);
    else expect(check).not.toThrow();
  },
);
