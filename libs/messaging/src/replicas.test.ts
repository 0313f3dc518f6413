import 'reflect-metadata';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { AuthenticationService } from '#protocol';
import { eventually, startServers, type TestServers } from '#test-harness';
import { Bus, Nats, NatsTransport, patternOf } from './index.js';
import { methodOwner } from './wire.js';

const method = AuthenticationService.method.authenticate;

let servers: TestServers<'nats'>;
const cleanups: (() => unknown)[] = [];
beforeAll(async () => {
  servers = await startServers(['nats']);
});
afterEach(async () => {
  jest.restoreAllMocks();
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});
afterAll(() => servers.stop());

async function connected(urls = servers.nats) {
  const nats = await Nats.connect(urls);
  cleanups.push(() => nats.connection.close());
  return nats;
}

async function replica(answer: () => Promise<string>, nats?: Nats) {
  const transport = new NatsTransport(nats ?? (await connected()), methodOwner);
  transport.addHandler(patternOf(method), async () => ({ principal: await answer() }), false, { method });
  await new Promise((resolve) => transport.listen(resolve));
  return transport;
}

/** A way to the server that can fall silent, as a frozen process does. */
async function freezableLink() {
  const url = new URL(servers.nats);
  const { port } = url;
  const sockets: Socket[] = [];
  let isFrozen = false;
  const server = createServer((near) => {
    sockets.push(near.on('error', () => {}));
    if (isFrozen) return;
    const far = connect(Number(port), '127.0.0.1').on('error', () => {});
    sockets.push(far);
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  function close() {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
  cleanups.push(close);
  url.port = String((server.address() as AddressInfo).port);
  function freeze() {
    isFrozen = true;
    for (const socket of sockets) socket.unpipe().pause();
  }
  return { url: url.href, host: url.host, freeze, close };
}

it('finishes the calls of a replica that stops, and gives new ones to another', async () => {
  const bus = new Bus(await connected());
  let finish: ((name: string) => void) | undefined;
  const leaving = await replica(
    () =>
      new Promise((resolve) => {
        finish = resolve;
      }),
  );
  const begun = bus.call(method, {});
  await eventually(() => expect(finish).toBeDefined());
  let isClosed = false;
  const closing = leaving.close().then(() => {
    isClosed = true;
  });
  await replica(async () => 'staying');
  expect((await bus.call(method, {})).principal).toBe('staying');
  expect(isClosed).toBe(false);
  finish?.('leaving');
  await closing;
  expect((await begun).principal).toBe('leaving');
});

it('tells the caller of a call that a stop cuts short', async () => {
  const answer = jest.fn(() => new Promise<string>((resolve) => cleanups.push(() => resolve(''))));
  const leaving = await replica(answer);
  const call = new Bus(await connected()).call(method, {});
  await eventually(() => expect(answer).toHaveBeenCalled());
  leaving.beforeApplicationShutdown();
  await expect(call).rejects.toMatchObject({ code: 'UNAVAILABLE', reason: 'SERVICE_STOPPING' });
});

it('takes a repeatable call from a frozen replica to a live one', async () => {
  const link = await freezableLink();
  await replica(async () => 'frozen', await connected(link.url));
  link.freeze();
  const nats = await connected();
  const call = new Bus(nats).call(method, {}, { repeatable: true });
  await nats.connection.flush();
  await replica(async () => 'live');
  // As the server would in time, so that chance plays no part.
  link.close();
  expect((await call).principal).toBe('live');
});

it('does not begin a call that may have waited out a stall, and the caller sends it again', async () => {
  const answer = jest.fn(async () => 'once');
  const nats = await connected();
  await replica(answer, nats);
  const now = performance.now.bind(performance);
  const publish = jest.spyOn(nats.connection, 'publish');
  const call = new Bus(nats).call(method, {}, { patienceMs: 120_000 });
  // Once the call is on its way, the process stands still for what seems a minute.
  jest.spyOn(performance, 'now').mockImplementation(() => now() + 60_000);
  expect((await call).principal).toBe('once');
  expect([publish.mock.calls.length > 1, answer.mock.calls.length]).toEqual([true, 1]);
});

it('leaves a server that has fallen silent for another, even with more to send than its socket takes', async () => {
  const links = [await freezableLink(), await freezableLink()];
  const nats = await connected(links.map(({ url }) => url).join(','));
  const first = nats.connection.getServer();
  links.find(({ host }) => host === first)?.freeze();
  for (let count = 0; count < 32; count++) nats.connection.publish('nobody', Buffer.alloc(2 ** 20));
  await eventually(
    () =>
      expect(links.map(({ host }) => host).filter((host) => host !== first)).toEqual([
        nats.connection.getServer(),
      ]),
    40_000,
  );
  await eventually(() => nats.checkHealth());
});

it('refuses at once what no wait would mend', async () => {
  const url = new URL(servers.nats);
  await expect(Nats.connect(url.href, { replicas: 3 })).rejects.toMatchObject({ reason: 'NATS_UNFIT' });
  url.password = '';
  await expect(Nats.connect(url.href, { password: 'wrong' })).rejects.toMatchObject({
    reason: 'NATS_REFUSED',
  });
});
