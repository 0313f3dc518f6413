import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '#toolchain';
import { clientVariables, faultsInEnvironment, readVariable, strayVariables, variables } from './index.js';

const read = (path: string) => readFileSync(join(packageRoot(), path), 'utf8');

function given(environment: NodeJS.ProcessEnv) {
  jest.replaceProperty(process, 'env', environment);
}
afterEach(() => jest.restoreAllMocks());

it('asks each service for what it reads, and for nothing else', () => {
  given({ TORPOR_NATS_URL: 'nats://torpor@a:1,tls://[::1]', TORPOR_GRPC_PORT: 'x' });
  expect(faultsInEnvironment(['scheduler'])).toEqual([
    'TORPOR_REDIS_URL is not set: give a URL such as redis://:PASSWORD@HOST:6379',
  ]);
});

it.each([
  ['TORPOR_NATS_URL', 'nats://u:hunter2@a,b:4222', 'for each server'],
  ['TORPOR_NATS_URL', 'nats://u:hunter2%@a', 'percent-encode'],
  ['TORPOR_POSTGRES_URL', 'redis://u:hunter2@a', 'postgres://'],
  ['TORPOR_STORE_URL', 'ftp://u:hunter2@a/b', 's3://BUCKET/PREFIX'],
  ['TORPOR_EXTRA_STORES', 'gs://a=ftp://u:hunter2@a/b', 's3://BUCKET/PREFIX'],
  ['TORPOR_MASTER_KEY', `${'k'.repeat(32)} hunter2`, 'openssl rand'],
  ['TORPOR_LEASE_SECONDS', 'hunter2', 'from 3 to 3600'],
  ['TORPOR_LEASE_SECONDS', '2', 'from 3 to 3600'],
  ['TORPOR_LEASE_SECONDS', '4.5', 'from 3 to 3600'],
  ['TORPOR_WORKER_ADDRESS', '0.0.0.0', 'routers can reach'],
] as const)('refuses %s=%s with the way out, and without the value', (name, value, advice) => {
  given({ [name]: value });
  expect(() => readVariable(name)).toThrow(new RegExp(`${name} is not valid: .*${advice}`));
  expect(() => readVariable(name)).not.toThrow('hunter2');
});

it('takes an empty variable for one that is not set', () => {
  given({ TORPOR_GRPC_PORT: '' });
  expect(readVariable('TORPOR_GRPC_PORT')).toBe(7400);
});

it('names the nearest variable to a misspelt one', () => {
  given({
    TORPOR_NATS_REPLICA: '3',
    torpor_log_level: 'debug',
    TORPOR_TOKEN: 'x',
    TORPOR_TUNNEL_KEY: 'x',
    HOME: '/',
  });
  expect(strayVariables()).toEqual([
    expect.stringMatching(/^TORPOR_NATS_REPLICA .* TORPOR_NATS_REPLICAS\.$/),
    expect.stringMatching(/^torpor_log_level .* TORPOR_LOG_LEVEL\.$/),
  ]);
});

it('knows the variables that the source reads, and no others', () => {
  const sources = ['apps', 'libs']
    .flatMap((top) =>
      readdirSync(join(packageRoot(), top), { recursive: true }).map((path) => `${top}/${path}`),
    )
    .filter((path) => /(?<!\.test|service-host\/src\/variables)\.ts$/.test(path));
  const text = sources.map(read).join('\n');
  // Streams and buckets have such names too, each in a constant.
  const streams = text.match(/(?<=const \w+ = ')TORPOR_\w+/g) ?? [];
  const names = text.match(/\bTORPOR_[A-Z][A-Z_]+\b/g)?.filter((name) => !streams.includes(name));
  expect([...new Set(names)].sort()).toEqual([...Object.keys(variables), ...clientVariables].sort());
});
