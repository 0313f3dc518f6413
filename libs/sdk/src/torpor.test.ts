import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { Code, ConnectError } from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import * as pb from '#protocol/public';
import { collect, eventually, temporaryDirectory } from '#test-harness';
import { toTorporError } from './failures.js';
import { connect, connectionFile, Torpor } from './index.js';
import { isRepeatable } from './retrying-transport.js';

// A scripted gateway, for the faults that a real one cannot be made to have at a chosen moment.
const servers = [];
const clients = [];
afterEach(() => {
  for (const client of clients.splice(0)) client.close();
  for (const server of servers.splice(0)) server.close().closeAllConnections();
});

async function listen(handler, port = 0) {
  const server = createServer(handler).listen(port, '127.0.0.1');
  servers.push(server);
  await once(server, 'listening');
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

const serve = (routes, port?) =>
  listen(
    connectNodeAdapter({
      routes: (router) => routes.map(([method, handler]) => router.rpc(method, handler)),
    }),
    port,
  );

function clientOf(endpoint, options = {}) {
  clients.push(
    new Torpor({ endpoint, token: 'secret-token', data: temporaryDirectory(), atespace: 'a', ...options }),
  );
  return clients.at(-1);
}

const refusal = (code, reason, more = {}) =>
  new ConnectError('No.', code, { 'torpor-reason': reason, ...more });
const outage = () => refusal(Code.Unavailable, 'SERVICE_UNAVAILABLE');
const limited = (seconds) => refusal(Code.ResourceExhausted, 'RATE_LIMITED', { 'retry-after': `${seconds}` });
const missing = () => refusal(Code.NotFound, 'NOT_FOUND');

/** Gives or throws each answer in turn, and then the last one again. */
function script(...answers) {
  return jest.fn(async () => {
    const answer = answers.length > 1 ? answers.shift() : answers[0];
    if (answer instanceof Error) throw answer;
    return answer;
  });
}

const stored = (state = pb.ActorState.SUSPENDED) => ({
  actor: {
    metadata: { atespace: 'a', name: 'x', uid: 'first', createTime: {} },
    actorTemplate: { atespace: 'a', name: 't' },
    status: { state },
  },
});

const { getLabeledActor, createLabeledActor } = pb.FleetService.method;
const { runCommand, streamCommand, attachCommand } = pb.ExecService.method;
const methods = Object.values(pb).flatMap((value) => (value?.kind === 'service' ? value.methods : []));

describe('retries', () => {
  it('repeats a read through an outage, up to a bound, unless they are off', async () => {
    const get = script(outage(), stored(), outage());
    const { url } = await serve([[getLabeledActor, get]]);
    const actor = clientOf(url, { retry: { attempts: 3 } }).actor('x');
    expect(await actor.info()).toMatchObject({ state: 'SUSPENDED' });
    await expect(actor.info()).rejects.toMatchObject({ reason: 'SERVICE_UNAVAILABLE' });
    expect(get).toHaveBeenCalledTimes(5);

    await expect(clientOf(url, { retry: false }).actor('x').info()).rejects.toThrow('No.');
    clients.push(connect({ endpoint: url, token: 't' }));
    await expect(clients.at(-1).fleets.getLabeledActor({})).rejects.toThrow('No.');
    expect(get).toHaveBeenCalledTimes(7);
  });

  it('never sends a command again that may have arrived', async () => {
    const run = jest.fn(async () => {
      if (run.mock.calls.length === 2) server.closeAllConnections();
      throw outage();
    });
    const stream = jest.fn(() => ({ [Symbol.asyncIterator]: () => ({ next: script(outage()) }) }));
    const { server, url } = await serve([
      [runCommand, run],
      [streamCommand, stream],
    ]);
    const actor = clientOf(url).actor('x');
    await expect(actor.exec('pay')).rejects.toMatchObject({ reason: 'SERVICE_UNAVAILABLE' });
    await expect(actor.exec('pay')).rejects.toMatchObject({ reason: 'CONNECTION_FAILED' });
    await expect(collect(actor.commands.stream('pay'))).rejects.toMatchObject({
      reason: 'SERVICE_UNAVAILABLE',
    });
    expect([run.mock.calls.length, stream.mock.calls.length]).toEqual([2, 1]);
  });

  it('sends a command again that found no server, or was over the rate limit', async () => {
    const { server, url } = await listen(() => {});
    await once(server.close(), 'close');
    const failures = jest.spyOn(require('node:net').Socket.prototype, 'destroy');
    const result = clientOf(url).actor('x').exec('pay');
    await eventually(() =>
      expect(failures).toHaveBeenCalledWith(expect.objectContaining({ code: 'ECONNREFUSED' })),
    );
    failures.mockRestore();
    const run = script(limited(0), { exit: { code: 3 } });
    await serve([[runCommand, run]], Number(new URL(url).port));
    expect(await result).toMatchObject({ exitCode: 3 });
    expect(run).toHaveBeenCalledTimes(2);
  });

  it('does not take a host that is lost in mid-call for one that was never reached', () => {
    const reasonOf = (syscall) =>
      toTorporError(Object.assign(new Error('lost'), { code: 'EHOSTUNREACH', syscall }), { endpoint: 'e' })
        .reason;
    expect(['connect', 'read', 'write'].map(reasonOf)).toEqual([
      'UNREACHABLE',
      'CONNECTION_FAILED',
      'CONNECTION_FAILED',
    ]);
  });

  it("gives up at once if the server's hint is past the deadline, and stops waiting when aborted", async () => {
    const get = script(limited(30));
    const { url } = await serve([[getLabeledActor, get]]);
    await expect(clientOf(url, { timeoutMs: 29_000 }).actor('x').info()).rejects.toMatchObject({
      reason: 'RATE_LIMITED',
    });
    expect(get).toHaveBeenCalledTimes(1);

    const stop = new AbortController();
    const waiting = clientOf(url).actor('x').info({ signal: stop.signal });
    await eventually(() => expect(get).toHaveBeenCalledTimes(2));
    stop.abort(Object.assign(new Error('Enough'), { code: 'MINE' }));
    await expect(waiting).rejects.toMatchObject({ code: 'CANCELLED', cause: { message: 'Enough' } });
  });

  it('repeats a rewind under one id, and a delete for one uid', async () => {
    const rewind = script(outage(), { undoPoint: '2' });
    const remove = script(outage(), refusal(Code.Aborted, 'UID_MISMATCH'));
    const { url } = await serve([
      [pb.TimelineService.method.rewindActor, rewind],
      [pb.Control.method.deleteActor, remove],
      [getLabeledActor, script(stored())],
    ]);
    const actor = clientOf(url).actor('x');
    await actor.rewind('1');
    await actor.rewind('1');
    const [first, repeat, next] = rewind.mock.calls.map(([{ requestId }]) => requestId);
    expect([repeat === first, next === first]).toEqual([true, false]);
    expect(await actor.delete()).toBe(true);
    expect(remove.mock.calls.map(([{ options }]) => options.uid)).toEqual(['first', 'first']);
  });

  it('takes no method for safe that creates, deletes, runs or signals', () => {
    const safe = methods.filter((method) => isRepeatable(method, {})).map(({ name }) => name);
    expect(safe).toEqual(expect.arrayContaining(['GetActor', 'StatFile', 'Watch', 'ApplyTimer']));
    const risky = /^(Create|Delete|Run|Exec|Start|Stream|Write|Signal|Rotate|Rewind|Fork|Checkpoint)/;
    expect(safe.filter((name) => risky.test(name))).toEqual([]);
  });
});

describe('getOrCreate', () => {
  it.each([
    [
      'another caller is creating it',
      [missing(), missing(), stored()],
      refusal(Code.AlreadyExists, 'ALREADY_EXISTS'),
      false,
    ],
    ['the answer to its create is lost', [missing(), stored()], outage(), false],
    ['the last of its name is being deleted', [stored(pb.ActorState.DELETING), missing()], stored(), true],
  ])('gets the actor while %s', async (_, gets, create, created) => {
    const get = script(...gets);
    const { url } = await serve([
      [getLabeledActor, get],
      [createLabeledActor, script(create)],
    ]);
    expect(await clientOf(url).actors.getOrCreate('x', { template: 't' })).toMatchObject({ created });
    expect(get).toHaveBeenCalledTimes(gets.length);
  });
});

describe('streams', () => {
  it('takes a watch up at its cursor, and ends it when the client is closed', async () => {
    const cursors = [];
    async function* watch({ cursor }) {
      cursors.push(cursor);
      if (cursor === 'c2') {
        yield { changes: [{ name: 'three', cursor: 'c3' }], cursor: 'c3' };
        await new Promise(() => {});
      }
      yield { changes: [{ name: 'one' }] };
      yield { changes: [{ name: 'two', cursor: 'c1' }], cursor: 'c2' };
      throw outage();
    }
    const torpor = clientOf((await serve([[pb.WatchService.method.watch, watch]])).url);
    const events = torpor.watch({ withState: true });
    const seen = [];
    for (let count = 0; count < 4; count++) seen.push((await events.next()).value);
    expect(seen.map(({ type, name = '' }) => `${type} ${name}`)).toEqual([
      'state one',
      'synced ',
      'change two',
      'change three',
    ]);
    const next = events.next();
    torpor.close();
    await expect(next).rejects.toMatchObject({ reason: 'CLIENT_CLOSED' });
    expect(cursors).toEqual(['', 'c2']);
  });

  it('fails a watch that breaks within its state, which it cannot give again', async () => {
    async function* watch() {
      yield { changes: [{ name: 'one' }] };
      throw outage();
    }
    const events = clientOf((await serve([[pb.WatchService.method.watch, watch]])).url).watch({
      withState: true,
    });
    await expect(collect(events)).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });

  it("takes a command's output up in the middle of a character", async () => {
    const euro = Buffer.from('€');
    async function* attach({ offset }) {
      yield { event: { case: 'started', value: { id: 'job' } }, offset };
      if (offset === 0n) {
        yield { event: { case: 'stdout', value: euro.subarray(0, 1) }, offset: 1n };
        throw outage();
      }
      yield { event: { case: 'stdout', value: euro.subarray(Number(offset)) }, offset: 3n };
      yield { event: { case: 'exited', value: { code: 0 } }, offset: 3n };
    }
    const { commands } = clientOf((await serve([[attachCommand, attach]])).url).actor('x');
    const events = await collect(commands.get('job').output());
    expect(events.map(({ type, text }) => text ?? type)).toEqual(['start', '', '€', 'exit']);
  });

  it('can list whatever has pages', () => {
    const paged = methods.filter(({ output }) => 'nextPageToken' in output.field);
    expect(paged.length).toBeGreaterThan(10);
    const ambiguous = paged.filter(
      ({ output }) => output.fields.filter(({ fieldKind }) => fieldKind === 'list').length !== 1,
    );
    expect(ambiguous.map(({ name }) => name)).toEqual([]);
  });
});

it('names a request that cannot be sent, and a stream that fails before it is read', async () => {
  async function writeFile(requests) {
    await collect(requests);
    return {};
  }
  const actor = clientOf((await serve([[pb.FileService.method.writeFile, writeFile]])).url).actor('x');
  await expect(actor.commands.start('sh', { terminal: { rows: 'many' } })).rejects.toMatchObject({
    code: 'INVALID_ARGUMENT',
  });
  const broken = new PassThrough().destroy(new Error('no such source'));
  await expect(actor.files.write('copy', broken)).rejects.toThrow('no such source');
});

describe('fetch', () => {
  const echo = async (request, response) =>
    response
      .writeHead(302, { location: '/elsewhere' })
      .end(JSON.stringify({ ...request.headers, body: await text(request) }));

  it('gives the local root token to the local router alone, and follows no redirect', async () => {
    const [own, other] = [await listen(echo), await listen(echo)];
    const data = temporaryDirectory();
    writeFileSync(
      connectionFile(data),
      JSON.stringify({ grpc: '127.0.0.1:1', http: own.url, ingress: own.url, token: 'root' }),
    );
    async function sent(options, init?) {
      const response = await clientOf(undefined, { data, token: undefined, ...options })
        .actor('x')
        .fetch('/', init);
      expect(response.status).toBe(302);
      return response.json();
    }
    expect(await sent({}, { method: 'DELETE', body: 'é' })).toMatchObject({
      'torpor-token': 'root',
      'ate-target-actor': 'a/x',
      'content-length': '2',
      body: 'é',
    });
    expect(await sent({ ingress: other.url })).not.toHaveProperty('torpor-token');
    const streamed = { method: 'POST', body: new Blob(['a', 'b']).stream() };
    expect(await sent({ ingress: other.url, token: 'mine' }, streamed)).toMatchObject({
      'torpor-token': 'mine',
      body: 'ab',
    });
  });
});

it('refuses bad input before any call, and prints no token', async () => {
  const called = jest.fn();
  const torpor = clientOf((await listen(called)).url, { atespace: undefined });
  const actor = torpor.actor('a/x');
  expect(() => torpor.actor('x')).toThrow('write "ATESPACE/x"');
  expect(() => torpor.actor('a/b/c')).toThrow('is not NAME or ATESPACE/NAME');
  await expect(actor.fetch('/')).rejects.toThrow('the option "ingress"');
  await expect(actor.fetch('@elsewhere')).rejects.toThrow('must start with "/"');
  await expect(actor.exec('job', { timeoutMs: 3_600_000 })).rejects.toThrow('commands.start()');
  await expect(actor.timers.set('t', { at: new Date('soon') })).rejects.toThrow('needs a date');
  await expect(collect(torpor.actors.list({ labels: { user: 'bob,plan' } }))).rejects.toThrow(
    'is not a label',
  );
  expect(called).not.toHaveBeenCalled();
  expect(inspect([torpor, actor], { depth: null })).not.toContain('secret-token');
});
