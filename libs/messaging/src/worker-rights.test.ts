import 'reflect-metadata';
import { appendFileSync, cpSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { create, type DescMethod, toBinary } from '@bufbuild/protobuf';
import { createInbox, Empty, headers, type Msg, type MsgHdrsImpl } from 'nats';
import { EventLog, streamName } from '#event-store';
import { AgentService, LifecycleService, MembershipService, ProcessService } from '#protocol';
import { ManagedProcess, newSecret, reserveFreePort } from '#servers';
import { eventually, spawnCli, temporaryDirectory } from '#test-harness';
import { ensureToolchain, packageRoot } from '#toolchain';
import {
  type Address,
  Bus,
  callingWorker,
  currentPrincipal,
  Nats,
  NatsTransport,
  patternOf,
  Surveys,
  withCallContext,
  workerAddress,
} from './index.js';
import { everyReplica, everyWorker, fromWorker, methodOwner, subjectOf } from './wire.js';

// Each refusal is followed by the same act with rights that allow it, which shows that the test can see it succeed.

const { inspect, forgetSnapshots } = AgentService.method;
const { wake, sleep, noteObstacle } = LifecycleService.method;
const { getLogId } = MembershipService.method;
const eventSubject = 'torpor.events.actor.test.victim';

const directory = temporaryDirectory();
const usersFile = join(directory, 'infra/nats-users.conf');
const credentials = (...args: string[]) => spawnCli(['credentials', ...args, '--file', usersFile]).ended;

let server: ManagedProcess;
let host: string;
let services: Nats;
let log: EventLog;
const passwords: Record<string, string> = { torpor: `p${newSecret()}` };
const opened: Nats[] = [];
const transports: NatsTransport[] = [];

async function login(user: string) {
  const nats = await Nats.connect(`nats://${user}@${host}`, { password: passwords[user] });
  opened.push(nats);
  return nats;
}

async function serve(
  nats: Nats,
  address: Address,
  method: DescMethod,
  handler: () => unknown,
  broadcast = false,
) {
  const transport = new NatsTransport(nats, address);
  transport.addHandler(patternOf(method), async () => handler() ?? {}, false, { method, broadcast });
  await new Promise((resolve) => transport.listen(resolve));
  transports.push(transport);
}

/** Once this ends, the server has dealt with all that the connections sent, and they have got what it sent them. */
async function settle(...connections: Nats[]) {
  for (const nats of [...connections, ...connections]) await nats.connection.flush();
}

async function heardOn(nats: Nats, subject: string) {
  const heard: Msg[] = [];
  nats.connection.subscribe(subject, { callback: (error, message) => error || heard.push(message) });
  await nats.connection.flush();
  return heard;
}

beforeAll(async () => {
  cpSync(join(packageRoot(), 'infra'), join(directory, 'infra'), { recursive: true });
  // As an editor on Windows would leave it.
  writeFileSync(usersFile, `\uFEFF${readFileSync(usersFile, 'utf8').replaceAll('\n', '\r\n')}`);
  for (const name of ['a', 'b']) passwords[`worker.${name}`] = (await credentials('add', name)).stdout.trim();
  const { natsServer } = await ensureToolchain({ only: ['natsServer'] });
  const { port } = await reserveFreePort();
  host = `127.0.0.1:${port}`;
  const place = ['--addr', '127.0.0.1', '--port', `${port}`];
  const configuration = join(directory, 'infra/nats.conf');
  appendFileSync(configuration, `store_dir: "${directory}"\n`);
  server = new ManagedProcess('nats', {
    argv: ['setpriv', '--pdeathsig', 'TERM', natsServer.path, '--config', configuration, ...place],
    env: { PATH: process.env.PATH, ...natsServer.env, NATS_PASSWORD: passwords.torpor },
    readyLine: /Server is ready/,
    stopSignal: 'SIGTERM',
  });
  await server.untilReady();
  services = await Nats.connect(`nats://torpor@${host}`, { password: passwords.torpor });
  log = await EventLog.open(services);
});
afterEach(async () => {
  await Promise.all(transports.splice(0).map((transport) => transport.close()));
  await Promise.all(opened.splice(0).map((nats) => nats.connection.close()));
});
afterAll(async () => {
  await services?.connection.close();
  await server?.stop();
});

it.each([
  ['an event', eventSubject],
  ['a question about the log', `$JS.API.STREAM.MSG.GET.${streamName}`],
  ['a consumer of the log', `$JS.API.CONSUMER.CREATE.${streamName}`],
  ['a question about the vault', '$JS.API.DIRECT.GET.KV_TORPOR_VAULT'],
  ['a value of the vault', '$KV.TORPOR_VAULT.authorities.tunnel'],
  ["a service's call", subjectOf(methodOwner, wake)],
  ["a service's broadcast", subjectOf(everyReplica, noteObstacle)],
  ['a broadcast to workers', subjectOf(everyWorker, forgetSnapshots)],
  ['an order to another worker', subjectOf(workerAddress('b'), inspect)],
  ['an order to itself, whose reply subject it would choose', subjectOf(workerAddress('a'), inspect)],
  ["another worker's call", subjectOf(fromWorker('b'), sleep)],
  ["an answer in a service's inbox", createInbox()],
])('a worker cannot publish %s', async (_what, subject) => {
  const [worker, service] = [await login('worker.a'), await login('torpor')];
  const heard = await heardOn(service, subject);
  worker.connection.publish(subject, 'from the worker');
  await settle(worker, service);
  service.connection.publish(subject, 'from a service');
  await settle(service);
  expect(heard.map((message) => message.string())).toEqual(['from a service']);
});

it.each([
  ['events', 'torpor.events.>', eventSubject],
  ['the vault', '$KV.>', '$KV.TORPOR_VAULT.x'],
  ["services' calls", 'torpor.call.>', subjectOf(methodOwner, wake)],
  ["services' broadcasts", 'torpor.all.>', subjectOf(everyReplica, noteObstacle)],
  ["services' answers", '_INBOX.>', createInbox()],
  ["another worker's orders and answers", 'torpor.worker.b.>', subjectOf(workerAddress('b'), inspect)],
  ["all workers' orders", 'torpor.worker.*.>', subjectOf(workerAddress('b'), inspect)],
  ["another worker's calls", 'torpor.from.b.>', subjectOf(fromWorker('b'), sleep)],
  ['everything', '>', eventSubject],
])('a worker cannot subscribe to %s', async (_what, pattern, subject) => {
  const [worker, service] = [await login('worker.a'), await login('torpor')];
  const [byWorker, byService] = [await heardOn(worker, pattern), await heardOn(service, pattern)];
  service.connection.publish(subject);
  await settle(service, worker);
  expect([byWorker, byService.map((message) => message.subject)]).toEqual([[], [subject]]);
});

it('tells a handler which worker calls, whatever principal that names', async () => {
  const seen: unknown[] = [];
  await serve(services, methodOwner, sleep, () => void seen.push([callingWorker(), currentPrincipal()]));
  for (const bus of [new Bus(await login('worker.a'), workerAddress('a')), new Bus(services)])
    await withCallContext({ principal: 'root' }, () => bus.call(sleep, {}));
  expect(seen).toEqual([
    ['a', 'system'],
    [undefined, 'root'],
  ]);
});

it("serves a worker no method outside the workers' list", async () => {
  for (const method of [wake, sleep]) await serve(services, methodOwner, method, () => {});
  const { connection } = await login('worker.a');
  const call = (method: DescMethod) =>
    connection.request(subjectOf(fromWorker('a'), method), Empty, {
      reply: `${workerAddress('a')}._INBOX.test.1`,
      noMux: true,
      timeout: 20_000,
    });
  await expect(call(wake)).rejects.toMatchObject({ code: '503' });
  await call(sleep);
});

it.each([eventSubject, subjectOf(workerAddress('b'), inspect), `${workerAddress('b')}._INBOX.test.1`])(
  "aims no service's answer at %s for a worker",
  async (reply) => {
    const [worker, service] = [await login('worker.a'), await login('torpor')];
    await serve(service, methodOwner, getLogId, () => ({ logId: callingWorker() ?? 'service' }));
    const [heard, before] = [await heardOn(service, reply), await log.lastSequence()];
    worker.connection.publish(subjectOf(fromWorker('a'), getLogId), Empty, { reply });
    await new Bus(worker, workerAddress('a')).call(getLogId, {});
    await settle(service);
    expect([heard, await log.lastSequence()]).toEqual([[], before]);

    service.connection.publish(subjectOf(methodOwner, getLogId), Empty, { reply });
    await eventually(async () =>
      expect([heard.length, await log.lastSequence()]).toEqual([1, before + Number(reply === eventSubject)]),
    );
  },
);

it('takes an answer only from the worker that was called, sends none on, and outlives a malformed one', async () => {
  const [a, b, service] = [await login('worker.a'), await login('worker.b'), await login('torpor')];
  const [calls, events] = [await heardOn(b, `${workerAddress('b')}.>`), await heardOn(service, eventSubject)];
  const answer = new Bus(service).call(inspect, {}, { to: workerAddress('b') });
  const replyTo = await eventually(() => calls[0].reply);
  const body = (leaseId: string) => toBinary(inspect.output, create(inspect.output, { leaseId }));
  const malformed = headers();
  (malformed as MsgHdrsImpl).headers.set('not a name', ['x']);

  a.connection.publish(`${fromWorker('a')}.${replyTo}`, body('of a'));
  b.connection.publish(`${fromWorker('b')}.${replyTo}`, body('malformed'), { headers: malformed });
  await settle(a, b, service);
  b.connection.publish(`${fromWorker('b')}.${replyTo}`, body('of b'), { reply: eventSubject });
  expect((await answer).leaseId).toBe('of b');
  await settle(service);
  expect(events).toEqual([]);
});

it("carries a service's calls and broadcasts to a worker", async () => {
  const worker = await login('worker.a');
  const forgot = jest.fn();
  await serve(worker, workerAddress('a'), inspect, () => ({ leaseId: 'of a' }));
  await serve(worker, workerAddress('a'), forgetSnapshots, forgot, true);
  const bus = new Bus(await login('torpor'));
  bus.announce(forgetSnapshots, {});
  expect((await bus.call(inspect, {}, { to: workerAddress('a') })).leaseId).toBe('of a');
  expect(forgot).toHaveBeenCalledTimes(1);
});

it("leaves out of a survey what a worker says in another's name", async () => {
  const { reportHealth } = ProcessService.method;
  const report = (instance: string, service: string) =>
    toBinary(
      reportHealth.output,
      create(reportHealth.output, { process: { instance, services: [service] } }),
    );
  const answers = {
    a: [report('b', 'worker'), report('a', 'identity')],
    b: [Uint8Array.of(255), report('b', 'worker')],
  };
  for (const [name, bodies] of Object.entries(answers)) {
    const { connection } = await login(`worker.${name}`);
    connection.subscribe(subjectOf(everyWorker, reportHealth), {
      callback: (_error, { reply }) => {
        for (const body of bodies) connection.publish(`${fromWorker(name)}.${reply}`, body);
      },
    });
    await connection.flush();
  }
  const heard = await new Surveys(services).ask(reportHealth, ({ length }) => length > 0);
  expect(heard).toMatchObject([{ process: { instance: 'b', services: ['worker'] } }]);
});

it('withdraws credentials from a worker that is connected, and from no other', async () => {
  const [a, b] = [await login('worker.a'), await login('worker.b')];
  const since = b.connectedSince;
  expect((await credentials('add', 'a')).stderr).toContain('has credentials already');
  expect((await credentials('add', 'x", permissions: {')).stderr).toContain('no name of a worker');
  expect((await credentials('remove', 'a')).code).toBe(0);
  expect([(await credentials('list')).stdout, statSync(usersFile).mode & 0o007]).toEqual(['b\n', 0]);

  process.kill(Number(server.pid), 'SIGHUP');
  await eventually(() => expect(a.connectedSince).toBeUndefined());
  await expect(login('worker.a')).rejects.toMatchObject({ reason: 'NATS_REFUSED' });
  await b.connection.flush();
  expect(b.connectedSince).toBe(since);
  expect(await log.lastSequence()).toBeGreaterThanOrEqual(0);
});
