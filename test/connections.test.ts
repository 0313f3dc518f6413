import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import WebSocket from 'ws';
import { TagScope } from '#sdk';
import {
  eventually,
  Installation,
  Outside,
  processesOf,
  ref,
  sandboxProcesses,
  temporaryDirectory,
} from '#test-harness';
import { packageRoot } from '#toolchain';

const outside = new Outside();
const site = new Installation();
const { createActorOn, leaseOf, whileDown, workerOf } = processesOf(site);

const example = join(packageRoot(), 'examples/chat-agent');
/** The calls that the model is thinking about. Calling one has it answered. */
const thoughts: (() => void)[] = [];
const model = require(join(example, 'model.js')).createModel(
  () => new Promise<void>((end) => thoughts.push(end)),
);

const actor = (name: string) => ({ actor: ref(name) });
const suspend = (name: string) => site.api.control.suspendActor(actor(name));
const applySettings = (name: string, settings: object) =>
  site.api.settings.applyActorSettings({ settings: { metadata: ref(name), ...settings } });
const lastWorkerOf = async (name: string) =>
  (await site.commitsOf('actor', ref(name))).at(-1).state.lastWorker;
const wakesOf = async (name: string) =>
  (await site.eventsOf(name)).filter((type) => type === 'ActorResumeStarted').length;

async function untilNoSandbox(name: string) {
  await site.untilState(name, 'SUSPENDED');
  await eventually(() => expect(sandboxProcesses(site.torpor.data)).toEqual([]));
}

const untilThinking = () => eventually(() => expect(thoughts).toHaveLength(1));
async function answer() {
  await untilThinking();
  thoughts.pop()?.();
}

async function chatWith(name: string, token = site.torpor.connection().token) {
  const headers = { 'ate-target-actor': `test/${name}`, 'torpor-token': token };
  const socket = new WebSocket(site.torpor.connection().ingress, { headers });
  const closed = once(socket, 'close').then(([code, reason]) => `${code} ${reason}`.trim());
  const replies: string[] = [];
  socket.on('message', (reply) => replies.push(String(reply)));
  await once(socket, 'open');
  const nextReply = async () => {
    await eventually(() => expect(replies).not.toEqual([]));
    return replies.shift();
  };
  return { socket, closed, nextReply };
}

beforeAll(async () => {
  await outside.start();
  await once(model.listen(8088, outside.address), 'listening');
  await site.start({
    args: ['--workers', '2', '--slots', '1'],
    env: {
      ...outside.environment,
      TORPOR_KEPT_WEBSOCKETS: '2',
      TORPOR_LEASE_SECONDS: '60',
      TORPOR_WAKE_TIMEOUT_SECONDS: '60',
    },
  });
  const folder = join(temporaryDirectory(), 'chat-agent');
  cpSync(example, folder, { recursive: true });
  cpSync(join(packageRoot(), 'node_modules/ws'), join(folder, 'node_modules/ws'), { recursive: true });
  const manifest = readFileSync(join(example, 'template.yaml'), 'utf8')
    .replace('IMAGE', await site.pack(folder, ['node']))
    // Optimizing the parser behind `fetch` would cost each actor seconds of CPU.
    .replace('[node,', '[node, --liftoff-only,')
    .replaceAll('atespace: demo', 'atespace: test');
  writeFileSync(join(folder, 'template.yaml'), manifest);
  expect(await site.torpor.cli('apply', '-f', join(folder, 'template.yaml'))).toMatchObject({ code: 0 });
  await site.untilGolden('chat-agent');
});
afterAll(async () => {
  await site.stop();
  model.close().closeAllConnections();
  outside.stop();
});
afterEach(async () => {
  await site.deleteActors();
  thoughts.length = 0;
});

describe('the chat agent', () => {
  it('has no process while the model thinks, nor while its user does, and stays in one chat', async () => {
    await createActorOn('worker-0', 'a', 'chat-agent');
    const { ingress, token } = site.torpor.connection();
    const window = spawn(process.execPath, [join(example, 'chat.js'), 'test/a', ingress], {
      env: { TORPOR_TOKEN: token },
    });
    const exited = once(window, 'exit');
    const nextLine = async () => String((await once(window.stdout, 'data'))[0]);

    window.stdin.write('hello\n');
    await untilThinking();
    await untilNoSandbox('a');
    await answer();
    expect(await nextLine()).toBe('So far you have said: hello\n');
    expect(JSON.stringify(await site.commitsOf('actor', ref('a')))).toContain('WAKE_CAUSE_CONNECTION');

    await untilNoSandbox('a');
    const workerSelector = { matchLabels: { 'torpor/worker': 'worker-1' } };
    const { metadata, actorTemplate } = await site.getActor('a');
    await site.api.control.updateActor({ actor: { metadata, actorTemplate, workerSelector } });
    window.stdin.write('again\n');
    await untilThinking();
    expect(await lastWorkerOf('a')).toBe('worker-1');
    await answer();
    expect(await nextLine()).toBe('So far you have said: hello, again\n');
    window.stdin.end();
    expect(await exited).toEqual([0, null]);

    // A socket that was restored and then closed must leave nothing behind in the next snapshot.
    await untilNoSandbox('a');
    const next = await chatWith('a');
    next.socket.send('later');
    await answer();
    expect(await next.nextReply()).toBe('So far you have said: hello, again, later');
  });

  it('sleeps through pings, and is joined to its window again when a request or the loss of its call wakes it', async () => {
    await site.createActor('a', 'chat-agent');
    const windows = [await chatWith('a'), await chatWith('a'), await chatWith('a')];
    const openOnes = () => windows.filter(({ socket }) => socket.readyState === WebSocket.OPEN);
    const pings = setInterval(() => openOnes().map(({ socket }) => socket.ping()), 100);
    try {
      await untilNoSandbox('a');
      expect(await Promise.race(windows.map(({ closed }) => closed))).toBe('1013 TOO_MANY_KEPT');
      expect(openOnes()).toHaveLength(2);
      await once(openOnes()[0].socket, 'pong');
      expect([await site.stateOf('a'), await wakesOf('a')]).toEqual(['SUSPENDED', 1]);
    } finally {
      clearInterval(pings);
    }
    const [{ socket, nextReply }] = openOnes();
    const request = site.call('a', { method: 'POST', body: 'by HTTP' });
    await answer();
    expect(await nextReply()).toBe('So far you have said: by HTTP');
    expect((await request).body).toBe('So far you have said: by HTTP\n');

    socket.send('in vain');
    await untilThinking();
    await untilNoSandbox('a');
    const holder = await lastWorkerOf('a');
    const failure = await whileDown(holder, 'SIGTERM', nextReply);
    expect(failure).toMatch(/^The model did not answer/);
    await eventually(async () => expect(await leaseOf(holder)).toBeDefined());
  });

  it('keeps its window and its call through a checkpoint, and loses both to a revert', async () => {
    await site.createActor('a', 'chat-agent');
    await applySettings('a', { idle: { suspendAfter: 'never' }, checkpointEvery: '1s' });
    const { socket, closed, nextReply } = await chatWith('a');
    socket.send('first');
    await untilThinking();
    await eventually(async () => expect(await site.eventsOf('a')).toContain('ActorCheckpointed'));
    await applySettings('a', { idle: { suspendAfter: 'never' } });
    await answer();
    expect(await nextReply()).toBe('So far you have said: first');

    socket.send('second');
    await untilThinking();
    await site.api.control.pauseActor(actor('a'));
    await site.api.control.revertActor(actor('a'));
    expect(await closed).toBe('1001 CONNECTION_GONE');
    await eventually(async () => expect(await promisify(model.getConnections).call(model)).toBe(0));
    expect(await site.stateOf('a')).toBe('SUSPENDED');
  });

  it('gives a clone none of its connections, and lets no revoked token keep one', async () => {
    const { access, control } = site.api;
    await access.createUser({ user: { metadata: { name: 'guest' }, policies: [{ policy: 'readwrite' }] } });
    const { secret, token } = await access.createToken({ user: 'guest' });
    await site.createActor('a', 'chat-agent');
    const [own, guest] = [await chatWith('a'), await chatWith('a', secret)];
    own.socket.send('mine');
    await untilThinking();
    await untilNoSandbox('a');

    await control.createTag({
      tag: { metadata: ref('waiting'), sourceActor: ref('a'), scope: TagScope.ATESPACE },
    });
    await control.createActor({
      actor: { metadata: ref('clone'), actorTemplate: ref('chat-agent'), sourceTag: ref('waiting') },
    });
    const request = site.call('clone', { method: 'POST', body: 'yours' });
    await eventually(() => expect(thoughts).toHaveLength(2));
    thoughts.pop()?.();
    expect((await request).body).toBe('So far you have said: mine, yours\n');

    await access.revokeToken({ name: token?.metadata?.name });
    expect(await guest.closed).toBe('1008 TOKEN_INVALID');
    await answer();
    expect(await own.nextReply()).toBe('So far you have said: mine');
  });
});

describe('a request that waits for a call over TLS', () => {
  const to = (name: string) => ({
    hostnames: [`${name}.outside.test`],
    ports: { numbers: [outside.ports.https] },
  });
  const credential = {
    header: 'Authorization',
    prefix: 'Bearer ',
    credentialUri: 'ate-secret://torpor/llm/key',
  };

  /** Has the actor call a server, which holds the rest of its answer. Gives the digest of what the program got. */
  async function call(name: string, host: string) {
    const ca = host === 'pinned' ? readFileSync(outside.authority.certFile, 'utf8') : undefined;
    const body = `new Promise((resolve) => require('https')
      .get('https://${host}.outside.test:${outside.ports.https}/hold', ${JSON.stringify({ ca })}, (answer) =>
        require('stream/consumers').text(answer).then(resolve, (error) => resolve(error.code)))
      .on('error', () => {}))`;
    const result = site.call(name, { path: '/run', method: 'POST', body });
    await eventually(() => expect(outside.held.size).toBe(1));
    return { result, held: [...outside.held][0] };
  }

  async function createWaiter(name: string) {
    await createActorOn('worker-0', name);
    await applySettings(name, { keepConnections: { outbound: true } });
    const rules = [
      { https: { ...to('api'), effects: { replaceHeaders: [credential] } } },
      { tlsPassthrough: to('pinned') },
    ];
    await site.api.control.createActorEgressPolicy({
      ...actor(name),
      egressPolicy: { metadata: ref('default'), rules },
    });
  }

  beforeAll(async () => {
    await site.api.secrets.createSecret({ secret: { metadata: ref('llm'), stringData: { key: 'sesame' } } });
    await site.readyTemplate('workbench');
  });

  it('gives up its slot to another actor, and takes it back for an answer larger than the buffers', async () => {
    await createWaiter('a');
    await createActorOn('worker-0', 'other');
    const { result, held } = await call('a', 'api');
    expect(outside.requests.at(-1)?.headers.authorization).toBe('Bearer sesame');
    expect(await site.count('other')).toMatchObject({ memory: 1 });
    await site.untilState('a', 'SUSPENDED');
    const rest = randomBytes(1 << 20).toString('hex');
    held.end(rest);
    expect((await result).body === JSON.stringify(`held${rest}`)).toBe(true);
    expect(await workerOf('a')).toBe('worker-0');
  });

  it('has no process while one that is passed through waits, and is cut with its policy or its worker', async () => {
    await createWaiter('a');
    const first = await call('a', 'pinned');
    await suspend('a');
    await untilNoSandbox('a');
    first.held.end(' and ended');
    expect((await first.result).body).toBe('"held and ended"');

    const second = await call('a', 'api');
    await suspend('a');
    await whileDown('worker-0', 'SIGKILL', async () => expect((await second.result).status).toBe(502));
    await eventually(() => expect(outside.held.size).toBe(0));
    await site.untilState('a', 'RUNNING');

    const third = await call('a', 'api');
    await suspend('a');
    await site.api.control.deleteActorEgressPolicy(actor('a'));
    expect((await third.result).body).toBe('"ECONNRESET"');
    await eventually(() => expect(outside.held.size).toBe(0));
  });
});
