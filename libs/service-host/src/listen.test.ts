import { listenAddress } from './listen.js';

// Nothing listens here. test/cluster.test.ts tries the commands, in a network namespace.

afterEach(() => jest.restoreAllMocks());

function addressGiven(TORPOR_LISTEN_ADDRESS: string, others = {}) {
  jest.replaceProperty(process, 'env', { TORPOR_LISTEN_ADDRESS, ...others });
  return listenAddress();
}

const certificate = { TORPOR_TLS_CERT: 'server.pem', TORPOR_TLS_KEY: 'server.key' };

it.each(['127.0.0.1', '127.8.9.10', '::1', '::ffff:127.0.0.1'])('needs no TLS on %s', (address) => {
  expect(addressGiven(address)).toBe(address);
});

it.each(['0.0.0.0', '::', '10.0.0.30', '::ffff:10.0.0.30'])('needs TLS or the flag on %s', (address) => {
  for (const others of [{}, { TORPOR_ALLOW_PLAINTEXT: 'false' }, { ...certificate, TORPOR_TLS_PORT: '7443' }])
    expect(() => addressGiven(address, others)).toThrow('--allow-plaintext');
  for (const others of [certificate, { TORPOR_ALLOW_PLAINTEXT: 'true' }])
    expect(addressGiven(address, others)).toBe(address);
});
