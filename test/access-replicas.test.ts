import { pathToFileURL } from 'node:url';
import { connect } from '#sdk';
import { reserveFreePort } from '#servers';
import {
  eventually,
  refusalOf,
  spawnCli,
  startServers,
  type TestServers,
  temporaryDirectory,
} from '#test-harness';

let servers: TestServers<'nats' | 'postgres'>;
const closers: (() => unknown)[] = [];
const gateways: { grpc: string; http: string }[] = [];
let stopIdentity: () => Promise<unknown>;
let admin: string;

async function serve(service: string, env: NodeJS.ProcessEnv) {
  const { port } = await reserveFreePort();
  const { child, ended } = spawnCli(['serve', service], {
    TORPOR_NATS_URL: servers.nats,
    TORPOR_OPERATIONS_PORT: `${port}`,
    ...env,
  });
  const stop = () => child.kill() && ended;
  closers.push(stop);
  await eventually(async () => expect((await fetch(`http://127.0.0.1:${port}/readyz`)).status).toBe(200));
  return async () => stop();
}

async function serveGateway(store: string) {
  const [grpc, http] = [(await reserveFreePort()).port, (await reserveFreePort()).port];
  await serve('api-gateway', {
    TORPOR_POSTGRES_URL: servers.postgres,
    TORPOR_STORE_URL: store,
    TORPOR_GRPC_PORT: `${grpc}`,
    TORPOR_HTTP_PORT: `${http}`,
    TORPOR_API_RATE_LIMIT: '5',
  });
  gateways.push({ grpc: `127.0.0.1:${grpc}`, http: `http://127.0.0.1:${http}` });
}

beforeAll(async () => {
  servers = await startServers(['nats', 'postgres']);
  const store = pathToFileURL(temporaryDirectory()).href;
  [stopIdentity] = await Promise.all([
    serve('identity', { TORPOR_MASTER_KEY: 'k'.repeat(32) }),
    serveGateway(store),
    serveGateway(store),
  ]);
});

afterAll(async () => {
  await Promise.all(closers.map((close) => close()));
  await servers?.stop();
});

function clientOf(gateway: number, token: string) {
  const client = connect({ endpoint: gateways[gateway].grpc, token });
  closers.push(client.close);
  return client;
}

const post = (gateway: number, method: string, headers = {}) =>
  fetch(`${gateways[gateway].http}/torpor.v1.AccessService/${method}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: '{}',
  });

async function newUser(name: string) {
  const { access } = clientOf(0, admin);
  await access.createUser({ user: { metadata: { name }, policies: [{ policy: 'readonly' }] } });
  return access.createToken({ user: name });
}

async function follow(gateway: number, token: string) {
  const events = clientOf(gateway, token).log.readEvents({ follow: true })[Symbol.asyncIterator]();
  await events.next();
  const drain = async () => {
    while (!(await events.next()).done);
  };
  return { ending: refusalOf(drain()) };
}

test('bootstrap works for one of those who race for it, and not for a web page or through a proxy', async () => {
  for (const headers of [{ origin: 'https://example.test' }, { 'x-forwarded-for': '192.0.2.1' }])
    expect((await post(0, 'Bootstrap', headers)).headers.get('torpor-reason')).toBe('BOOTSTRAP_NOT_LOCAL');
  const race = await Promise.all(
    gateways.map(({ grpc }) => spawnCli(['bootstrap', '--endpoint', grpc]).ended),
  );
  const [winner, loser] = race.sort((a, b) => Number(a.code) - Number(b.code));
  expect([winner.code, loser.stdout, loser.stderr]).toEqual([
    0,
    '',
    expect.stringContaining('has been bootstrapped'),
  ]);
  admin = winner.stdout.trim();
  expect(await clientOf(1, admin).access.whoAmI({})).toMatchObject({
    principal: 'user:admin',
    rules: [{ resource: '*', verbs: ['*'] }],
  });
});

test("a revocation at one gateway ends another's streams and calls", async () => {
  const { secret, token } = await newUser('leaver');
  const { ending } = await follow(1, secret);
  await clientOf(0, admin).access.revokeToken({ name: token?.metadata?.name });
  expect(await ending).toMatchObject({ code: 'UNAUTHENTICATED' });
  expect(await refusalOf(clientOf(1, secret).access.whoAmI({}))).toMatchObject({ code: 'UNAUTHENTICATED' });
});

test('a gateway limits the rate of each principal, and of each address that has none', async () => {
  const flood = <Result>(call: () => Promise<Result>) => Promise.all(Array.from({ length: 30 }, call));
  const { secret } = await newUser('hasty');
  const hasty = clientOf(1, secret);
  expect(await eventually(() => refusalOf(flood(() => hasty.access.whoAmI({}))))).toEqual({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'RATE_LIMITED',
    message: expect.stringContaining('"apiCalls"'),
  });
  for (const [method, token] of [
    ['WhoAmI', secret],
    ['WhoAmI', 'bad'],
    ['Bootstrap', 'bad'],
  ])
    await eventually(async () => {
      const answers = await flood(() => post(1, method, { authorization: `Bearer ${token}` }));
      expect(answers.find(({ status }) => status === 429)?.headers.get('retry-after')).toBe('1');
    });
  await clientOf(1, admin).access.whoAmI({});
});

test('a stream ends when identity no longer vouches for it', async () => {
  const { ending } = await follow(0, admin);
  await stopIdentity();
  expect(await ending).toMatchObject({ code: 'UNAVAILABLE', reason: 'ACCESS_UNCONFIRMED' });
});
