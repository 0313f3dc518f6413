import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { createRemoteJWKSet, jwtVerify } from 'jose';
import { identityOf } from '#domain';
import { AddressBook } from '#egress';
import { Bus, Nats, workerAddress } from '#messaging';
import { PeerService, StackPhase } from '#protocol';
import { collect, eventually, processesOf, ref, refusalOf, useInstallation } from '#test-harness';

const site = useInstallation({
  args: ['--workers', '2', '--slots', '3'],
  env: { TORPOR_LEASE_SECONDS: '60', TORPOR_WAKE_TIMEOUT_SECONDS: '60' },
});
const { workerOf } = processesOf(site);

const app = 'team-app-0';
const stores = ['team-store-0', 'team-store-1'];
const suspend = (name: string) => site.api.control.suspendActor({ actor: ref(name) });

async function apply(name: string, spec: object) {
  await site.api.stacks.applyStack({ stack: { metadata: ref(name), ...spec } });
  const { status } = (await collect(site.api.stacks.watchStack({ stack: ref(name) }))).at(-1).stack;
  expect(StackPhase[status.phase]).toBe('READY');
}

/** Gives a workbench its name, clients, and on port 6000 a server that speaks first and answers only at the end. */
const equipment = (name: string) => `{
  const [http, net, { text }] = ['http', 'net', 'stream/consumers'].map((name) => require(name));
  globalThis.me = '${name}';
  globalThis.ask = (url, body, headers) => new Promise((resolve, reject) =>
    http.request(url, { method: body ? 'POST' : 'GET', headers }, async (answer) =>
      resolve({ status: answer.statusCode, reason: answer.headers['torpor-reason'], body: await text(answer) }),
    ).on('error', reject).end(body));
  globalThis.who = async (host, headers) => JSON.parse((await ask('http://' + host + '/run', 'me', headers)).body);
  globalThis.talk = (host, port, bytes = 0) => text(net.connect(port, host).end(Buffer.alloc(bytes)));
  const web = process._getActiveHandles().find((handle) => handle instanceof http.Server);
  web.on('upgrade', (_, socket) => {
    socket.write('HTTP/1.1 101 Switching Protocols\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n');
    socket.on('error', () => {}).once('data', (bytes) => socket.end(me + ' heard ' + bytes));
  });
  const grpc = require('http2').createServer((request, response) => {
    response.addTrailers({ 'grpc-status': '0', 'served-by': me });
    request.pipe(response);
  });
  const [serveHttp1] = web.listeners('connection');
  web.removeAllListeners('connection').on('connection', (socket) => socket.on('error', () => {}).once('readable', () => {
    const start = socket.read();
    if (!start) return socket.destroy();
    socket.unshift(start);
    if (String(start).startsWith('PRI ')) grpc.emit('connection', Object.assign(socket, { allowHalfOpen: false }));
    else serveHttp1.call(web, socket);
  }));
  net.createServer({ allowHalfOpen: true }, (socket) => {
    let bytes = 0;
    socket.on('error', () => {}).on('data', (piece) => (bytes += piece.length)).write(me);
    socket.on('end', () => setTimeout(() => socket.end(' got ' + bytes), bytes > 0 ? 1500 : 0));
  }).listen(6000);
}`;

async function atRole(
  host: string,
  { path = '/run', headers = {}, token = site.torpor.connection().token } = {},
) {
  const outgoing = request(site.torpor.connection().ingress, {
    method: 'POST',
    path,
    agent: false,
    headers: { host: `${host}.test.localhost`, ...(token && { 'torpor-token': token }), ...headers },
  }).end('me');
  const [answer] = await once(outgoing, 'response');
  const body = await text(answer);
  return answer.statusCode === 200
    ? JSON.parse(body)
    : `${answer.statusCode} ${answer.headers['torpor-reason']}`;
}

async function inTurn<Result>(count: number, call: (turn: number) => Promise<Result>) {
  const results = [];
  for (let turn = 0; turn < count; turn++) results.push(await call(turn));
  return results;
}

beforeAll(async () => {
  await apply('team', {
    maxRecoveries: 0,
    roles: [
      { name: 'app', template: 'workbench', settings: { public: true, keepConnections: { outbound: true } } },
      { name: 'store', template: 'workbench', replicas: 2, ports: [6000] },
      { name: 'spare', template: 'workbench', replicas: 0 },
    ],
  });
  await apply('other', { roles: [{ name: 'vault', template: 'workbench' }] });
  for (const name of [app, ...stores]) await site.run(name, equipment(name));
});

describe("a role's address", () => {
  it('spreads requests over the members, and wakes them', async () => {
    await suspend(stores[0]);
    expect((await inTurn(4, () => atRole('store.team'))).sort()).toEqual([...stores, ...stores].sort());
    expect(await atRole('x', { headers: { 'torpor-target-role': 'test/team/app' } })).toBe(app);
  });

  it('keeps a key with one member, be it in a header or in the query, from outside or from a peer', async () => {
    const byHeader = await inTurn(8, (key) => atRole('store.team', { headers: { 'torpor-key': `k${key}` } }));
    expect(new Set(byHeader)).toEqual(new Set(stores));
    expect(await inTurn(8, (key) => atRole('store.team', { path: `/run?torpor-key=k${key}` }))).toEqual(
      byHeader,
    );
    expect(await inTurn(8, (key) => site.run(app, `who('store', { 'torpor-key': 'k${key}' })`))).toEqual(
      byHeader,
    );
  });

  it("is as open as its members' own, and tells a stranger nothing", async () => {
    const hosts = ['app.team', 'store.team', 'spare.team', 'ghost.team', 'app.ghost'];
    expect(await Promise.all(hosts.map((host) => atRole(host, { token: '' })))).toEqual([
      app,
      ...Array(4).fill('401 TOKEN_MISSING'),
    ]);
    expect(await Promise.all(hosts.slice(2).map((host) => atRole(host)))).toEqual([
      '503 NO_MEMBER',
      '404 NO_SUCH_ROLE',
      expect.stringMatching(/^404/),
    ]);
  });
});

describe('a member', () => {
  it('reaches a role over HTTP, request by request, on either worker', async () => {
    const hosts = [
      'store.stack.internal',
      'store.stack.internal',
      'store-1.stack.internal',
      'store-0',
      'app',
    ];
    const [first, second, ...named] = await inTurn(5, (turn) => site.run(app, `who('${hosts[turn]}')`));
    expect([first, second].sort()).toEqual(stores);
    expect(named).toEqual([stores[1], stores[0], app]);
    expect(new Set(await Promise.all([app, ...stores].map(workerOf))).size).toBe(2);
  });

  it('opens a WebSocket to a peer, and spreads the gRPC calls of one connection', async () => {
    const upgrade = `new Promise((resolve, reject) => require('http')
      .get('http://store-0/', { headers: { connection: 'upgrade', upgrade: 'websocket' } })
      .on('error', reject)
      .on('upgrade', (_, socket) => socket.once('data', (bytes) => resolve(String(bytes))).write('hello')))`;
    expect(await site.run(app, upgrade)).toBe('team-store-0 heard hello');

    const calls = `{
      const session = require('http2').connect('http://store');
      const call = async () => {
        const stream = session.request({ ':method': 'POST', 'content-type': 'application/grpc' }).end('ping');
        const [[trailers], body] = await Promise.all([
          require('events').once(stream, 'trailers'),
          require('stream/consumers').text(stream),
        ]);
        return body + ' ' + trailers['served-by'];
      };
      return [await call(), await call(), session.close()].slice(0, 2).sort();
    }`;
    expect(await site.run(app, calls)).toEqual(stores.map((name) => `ping ${name}`));
  });

  it('speaks plain TCP to a sleeper, also at an address that it knew before its own sleep', async () => {
    const { address } = await site.run(app, "require('dns').promises.lookup('store-1.stack.internal')");
    await Promise.all([app, stores[1]].map(suspend));
    expect(await site.run(app, `talk('${address}', 6000, 3_000_000)`)).toBe('team-store-1 got 3000000');
  });

  it('sleeps while a peer works on its call, and is woken by the answer', async () => {
    const work = 'new Promise((resolve) => (globalThis.finish = resolve))';
    await site.run(app, `void (globalThis.call = ask('http://store-0/run', '${work}'))`);
    await eventually(async () => expect(await site.run(stores[0], 'typeof finish')).toBe('function'));
    await suspend(app);
    await site.run(stores[0], "finish('done')");
    await site.untilState(app, 'RUNNING');
    expect(await site.run(app, 'call')).toEqual({ status: 200, body: '"done"' });
  });

  it('reaches no other port, and no actor outside its stack', async () => {
    expect(await site.run(stores[0], "talk('store-1', 6001)")).toBe('ECONNREFUSED');
    for (const host of ['vault', 'other-vault-0', 'store-2'])
      expect(await site.run(app, `who('${host}.stack.internal')`)).toBe('ENOTFOUND');
    expect(await site.run(app, "ask('http://vault/')")).toMatchObject({
      status: 403,
      reason: 'EGRESS_DENIED',
    });
    expect(await site.run(app, "ask('http://spare/')")).toMatchObject({ status: 503, reason: 'NO_MEMBER' });
    expect(await site.stateOf('other-vault-0')).toBe('SUSPENDED');
  });

  it("gives its worker no way to another stack's members, nor to a port that is not listed", async () => {
    const { metadata } = await site.getActor(app);
    const { epoch } = (await site.commitsOf('actor', ref(app))).at(-1).state.placement;
    const addresses = new AddressBook(
      new Map([
        ['vault', 1],
        ['store', 2],
      ]),
    );
    const nats = await Nats.connect(site.torpor.connection().nats);
    const bus = new Bus(nats, workerAddress(await workerOf(app)));
    const reasonFor = async (role: string, port: number, actor = metadata) => {
      const request = {
        actor: identityOf({ metadata: actor }),
        epoch,
        address: addresses.addressOf({ role }),
        port,
        call: 'c',
      };
      return (await refusalOf(bus.call(PeerService.method.connectPeer, request))).reason;
    };
    try {
      expect(await reasonFor('vault', 80)).toBe('NO_SUCH_PEER');
      expect(await reasonFor('vault', 80, (await site.getActor('other-vault-0')).metadata)).toBe(
        'NOT_PLACED_ON_CALLER',
      );
      expect(await reasonFor('store', 6001)).toBe('PEER_PORT_NOT_OPEN');
      expect(await reasonFor('store', 6000)).toBe('CALLER_LEFT');
    } finally {
      await nats.connection.close();
    }
  });

  it('reads its peers', async () => {
    await suspend(stores[1]);
    const { body } = await site.run(app, "ask('http://127.0.0.3:7399/v1/peers')");
    const member = (role: string, index: number, state: string) => ({
      ...{ name: `team-${role}-${index}`, role, index, state },
      host: `${role}-${index}.stack.internal`,
    });
    expect(JSON.parse(body)).toEqual({
      stack: { ...ref('team'), uid: expect.any(String), replica: 0 },
      self: member('app', 0, 'RUNNING'),
      roles: [
        { name: 'app', host: 'app.stack.internal', ports: [80], members: [member('app', 0, 'RUNNING')] },
        {
          ...{ name: 'store', host: 'store.stack.internal', ports: [80, 6000] },
          members: [member('store', 0, 'RUNNING'), member('store', 1, 'SUSPENDED')],
        },
        { name: 'spare', host: 'spare.stack.internal', ports: [80], members: [] },
      ],
    });
  });

  it("gets its stack's token", async () => {
    const { body } = await site.run(app, `ask('http://127.0.0.3:7399/v1/stack/jwt', '{"audience": "shop"}')`);
    const keys = createRemoteJWKSet(new URL('/.well-known/jwks.json', site.torpor.connection().http));
    const { stack } = await site.api.stacks.getStack({ stack: ref('team') });
    expect((await jwtVerify(JSON.parse(body).stackJwt, keys, { audience: 'shop' })).payload).toMatchObject({
      sub: 'atespaces:test:stacks:team',
      act: { sub: `atespaces:test:actors:${app}` },
      'ate.dev': {
        atespace: 'test',
        stackName: 'team',
        stackUID: stack?.metadata?.uid,
        role: 'app',
        replica: 0,
      },
    });
  });
});

it('gives an actor in no stack neither peers nor such a token', async () => {
  await site.createActor('loner');
  await site.run('loner', equipment('loner'));
  for (const call of ["peers'", `stack/jwt', '{"audience": "shop"}'`]) {
    const { status, body } = await site.run('loner', `ask('http://127.0.0.3:7399/v1/${call})`);
    expect([status, JSON.parse(body).reason]).toEqual([409, 'NOT_IN_STACK']);
  }
  expect(await site.run('loner', "ask('http://store.stack.internal/')")).toMatchObject({
    reason: 'EGRESS_DENIED',
  });
});

it('passes over a crashed member, with a key too', async () => {
  await site.call(stores[0], { path: '/exit' });
  await site.untilState(stores[0], 'CRASHED');
  const answers = [
    ...(await inTurn(2, () => atRole('store.team'))),
    ...(await inTurn(8, (key) => atRole('store.team', { headers: { 'torpor-key': `k${key}` } }))),
    ...(await inTurn(2, () => site.run(app, "who('store')"))),
  ];
  expect(new Set(answers)).toEqual(new Set([stores[1]]));
  expect(await site.run(app, "talk('store', 6000)")).toBe('team-store-1 got 0');
});
