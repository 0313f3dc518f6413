import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { connect } from '#sdk';
import {
  eventually,
  killRunscProcess,
  readySpare,
  ref,
  refusalOf,
  sandboxProcesses,
  useInstallation,
} from '#test-harness';

const site = useInstallation({ args: ['--workers', '1'], env: { TORPOR_WORKER_SPARES: '1' } });
beforeEach(() => site.createActor('a'));
afterEach(() => site.deleteActors());

const applySettings = (settings: object) =>
  site.api.settings.applyActorSettings({ settings: { metadata: ref('a'), ...settings } });

async function statusWith(headers: Record<string, string>) {
  const [response] = await once(
    request(site.torpor.connection().ingress, { headers, agent: false }).end(),
    'response',
  );
  return response.resume().statusCode;
}

describe('choosing the actor', () => {
  it.each([
    [{ host: 'a.test.localhost:7402' }, 200],
    [{ host: 'A.Test.LocalHost.' }, 200],
    [{ host: 'nobody.test.localhost', 'ate-target-actor': 'test/a' }, 200],
    [{ host: 'a.test.example' }, 404],
    [{ host: 'x.a.test.localhost' }, 404],
    [{ 'ate-target-actor': 'test/nobody' }, 404],
    [{ 'ate-target-actor': 'a' }, 404],
    [{ 'ate-target-actor': 'test/*' }, 404],
    [{ 'ate-target-actor': 'test/a/b' }, 404],
  ])('with %j gives %d', async (headers, status) => {
    expect(await statusWith({ ...headers, 'torpor-token': site.torpor.connection().token })).toBe(status);
  });
});

it('wants a token unless the actor is public, and tells a stranger nothing', async () => {
  expect(await statusWith({ 'ate-target-actor': 'test/a' })).toBe(401);
  expect(await statusWith({ 'ate-target-actor': 'test/a', 'torpor-token': 'guess' })).toBe(401);
  expect(await statusWith({ 'ate-target-actor': 'test/nobody' })).toBe(401);
  expect(await site.stateOf('a')).toBe('SUSPENDED');

  await site.api.settings.applyTemplateSettings({ settings: { metadata: ref('workbench'), public: true } });
  expect(await statusWith({ 'ate-target-actor': 'test/a' })).toBe(200);
  await applySettings({ public: false });
  expect(await statusWith({ 'ate-target-actor': 'test/a' })).toBe(401);
  await site.api.settings.deleteTemplateSettings({ actorTemplate: ref('workbench') });
});

it('passes the request and the answer on, less the token', async () => {
  const headers = { host: 'shop.example', Authorization: 'Bearer mine', connection: 'x-hop', 'x-hop': '1' };
  const answer = await site.call('a', { path: '/request?q=%20a', method: 'PUT', headers });
  const seen = JSON.parse(answer.body);
  expect(seen).toMatchObject({ method: 'PUT', url: '/request?q=%20a' });
  expect(seen.rawHeaders).toEqual(expect.arrayContaining(['shop.example', 'Authorization', 'Bearer mine']));
  expect(answer.body).not.toMatch(new RegExp(`x-hop|${site.torpor.connection().token}`));
  expect(answer.headers['set-cookie']).toEqual(['a=1', 'b=2']);
});

it('gives the actor a path where a client of a proxy sends a whole URL', async () => {
  const urlSeen = async (path: string) => (await site.json('a', { path })).url;
  expect(await urlSeen('http://a.test.localhost:7402/request?to=http://b/')).toBe('/request?to=http://b/');
  expect(await urlSeen('/request?to=http://b/')).toBe('/request?to=http://b/');
  expect(await site.json('a', { path: 'HTTP://a.test.localhost?q' })).toEqual({ memory: 1, file: 1 });
});

it('streams bodies both ways', async () => {
  const { outgoing, response } = site.open('a', { path: '/echo', method: 'POST' });
  outgoing.write('ping');
  const answer = await response;
  expect(String((await once(answer, 'data'))[0])).toBe('ping');

  const bulk = randomBytes(24 * 1024 * 1024);
  const echoed = buffer(answer);
  outgoing.end(bulk);
  const digest = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');
  expect(digest(await echoed)).toBe(digest(bulk));
});

it('never repeats a request that the actor may have seen', async () => {
  await site.count('a');
  const body =
    '(globalThis.runs = (globalThis.runs ?? 0) + 1, process._getActiveHandles().forEach((h) => h.remotePort && h.destroy()))';
  expect(await site.call('a', { path: '/run', method: 'POST', body })).toMatchObject({ status: 502 });
  expect(await site.run('a', 'globalThis.runs')).toBe(1);
});

it('follows a name to its next owner, whose settings alone count', async () => {
  await applySettings({ public: true });
  for (const memory of [1, 2]) expect(await site.count('a')).toMatchObject({ memory });
  await site.deleteActors();
  expect(
    await statusWith({ 'ate-target-actor': 'test/a', 'torpor-token': site.torpor.connection().token }),
  ).toBe(404);
  await site.createActor('a');
  expect(await statusWith({ 'ate-target-actor': 'test/a' })).toBe(401);
  expect(await site.count('a')).toEqual({ memory: 1, file: 1 });
});

describe('a busy actor', () => {
  /** Counts from four callers until it is stopped, and gives every count. */
  function crowd() {
    const counts: number[] = [];
    let goesOn = true;
    const callers = Promise.all(
      Array.from({ length: 4 }, async () => {
        while (goesOn) counts.push((await site.count('a')).memory);
      }),
    );
    callers.catch(() => {});
    return async () => {
      goesOn = false;
      await callers;
      return counts.sort((one, other) => one - other);
    };
  }
  const mostOnOneConnection =
    'Math.max(...process._getActiveHandles().map((handle) => handle.bytesRead ?? 0))';
  const untilReused = () =>
    eventually(async () => expect(await site.run('a', mostOnOneConnection)).toBeGreaterThan(1000));

  it('has its connections reused, and loses no request to a suspend or to its neighbour', async () => {
    await site.createActor('b');
    const stop = crowd();
    await untilReused();
    for (const memory of [1, 2, 3]) expect(await site.count('b')).toMatchObject({ memory });
    await site.api.control.suspendActor({ actor: ref('a') });
    await untilReused();
    const counts = await stop();
    expect(counts).toEqual(counts.map((_, index) => index + 1));

    await applySettings({ idle: { suspendAfter: '300ms' } });
    await site.untilState('a', 'SUSPENDED');
  });

  it('is not sent a request again that it drops on a reused connection', async () => {
    const stop = crowd();
    await untilReused();
    await eventually(async () => {
      const { status } = await site.call('a', { path: '/drop-if-reused' });
      expect(status).toBe(502);
    });
    await stop();
    expect(await site.run('a', 'globalThis.dropped')).toBe(1);
  });
});

describe('an idle actor', () => {
  it('is frozen, and thawed by the next request', async () => {
    await applySettings({ idle: { freezeAfter: '300ms' } });
    // The longest gap between ticks shows whether its timers have stood still.
    const ticker =
      'void setInterval(() => { const now = Date.now(); gap = Math.max(gap, now - last); last = now; }, 250)';
    await site.run('a', `(globalThis.gap = 0, globalThis.last = Date.now(), ${ticker})`);
    await site.createActor('clock');
    await site.api.settings.applyActorSettings({
      settings: { metadata: ref('clock'), idle: { suspendAfter: '4s' } },
    });
    await site.count('clock');
    await site.untilState('clock', 'SUSPENDED');

    expect(await site.stateOf('a')).toBe('RUNNING');
    expect(await site.run('a', 'Math.max(gap, Date.now() - last) > 2000')).toBe(true);
  });

  it('is suspended, with settings that were applied while it ran', async () => {
    await site.count('a');
    await site.api.settings.applyTemplateSettings({
      settings: { metadata: ref('workbench'), idle: { suspendAfter: '300ms' } },
    });
    await site.untilState('a', 'SUSPENDED');
    await site.api.settings.deleteTemplateSettings({ actorTemplate: ref('workbench') });
    expect(sandboxProcesses(site.torpor.data)).toEqual([]);
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
  });

  it('wakes with its files when the spare sandbox that it is given fails', async () => {
    const sandboxes = join(site.torpor.data, 'workers/worker-0/sandboxes');
    // Only a restore has a spare made.
    await site.createActor('b');
    await site.count('b');
    const earlier = await readySpare(sandboxes);
    await site.count('a');
    const spare = await readySpare(sandboxes, [earlier]);
    await site.api.control.suspendActor({ actor: ref('a') });
    await killRunscProcess(spare, 'runsc-gofer');

    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    await eventually(() =>
      expect(readFileSync(join(site.torpor.data, 'logs/worker-0.log'), 'utf8')).toContain('SPARE_FAILED'),
    );
  });

  it('is not one with a silent request in flight, nor one that uses its CPU', async () => {
    const idle = { freezeAfter: '300ms', suspendAfter: '600ms' };
    for (const name of ['busy', 'clock']) await site.createActor(name);
    await site.run(
      'busy',
      'void (globalThis.work = setInterval(() => { for (const end = Date.now() + 20; Date.now() < end; ); }, 40))',
    );
    const { outgoing, response } = site.open('a', { path: '/echo', method: 'POST' });
    outgoing.write('in ');
    const answer = await response;
    for (const name of ['a', 'busy'])
      await site.api.settings.applyActorSettings({ settings: { metadata: ref(name), idle } });
    await site.api.settings.applyActorSettings({
      settings: { metadata: ref('clock'), idle: { suspendAfter: '2s' } },
    });
    await site.count('clock');
    await site.untilState('clock', 'SUSPENDED');
    for (const name of ['a', 'busy']) expect(await site.eventsOf(name)).not.toContain('ActorSuspendStarted');

    outgoing.end('time');
    expect(await text(answer)).toBe('in time');
    await site.run('busy', 'clearInterval(work)');
    for (const name of ['a', 'busy']) await site.untilState(name, 'SUSPENDED');
  });

  it('stays awake once ResumeActor has asked it to', async () => {
    await site.count('a');
    expect(await site.api.control.resumeActor({ actor: ref('a') })).toMatchObject({ resumed: false });
    await eventually(async () => expect((await site.eventsOf('a')).at(-1)).toBe('ActorKeptAwake'));
  });
});

describe('a request through the API', () => {
  const invoke = (request: object, { invoke: client } = site.api) =>
    client.invokeActor({ actor: ref('a'), ...request });
  const textOf = ({ body }: { body: Uint8Array }) => Buffer.from(body).toString();

  it('wakes the actor, and gives its answer whatever the status', async () => {
    const answer = await invoke({ method: 'PUT', urlPath: '/request?key=hush', headers: { 'X-Note': 'hi' } });
    expect(answer).toMatchObject({ status: 200, woke: true, truncated: false });
    expect(answer.headers.filter(({ name }) => name === 'set-cookie')).toMatchObject([
      { value: 'a=1' },
      { value: 'b=2' },
    ]);
    expect(JSON.parse(textOf(answer))).toEqual({
      method: 'PUT',
      url: '/request?key=hush',
      rawHeaders: ['host', 'localhost', 'X-Note', 'hi', 'content-length', '0', 'connection', 'close'],
    });
    expect(await invoke({ urlPath: '/refuse' })).toMatchObject({ status: 500, woke: false });
    const entries = await site.auditEntries({ action: 'invoke', resourceRef: 'a' });
    expect(entries.length).toBeGreaterThanOrEqual(2);
    expect(JSON.stringify(entries.map(({ metadata }) => metadata))).not.toContain('hush');
    expect(await site.torpor.cli('invoke', 'test/a', '/echo', '--body', 'milk')).toMatchObject({
      code: 0,
      stdout: 'milk',
    });
  });

  it('bounds the answer in size and time', async () => {
    const most = randomBytes(256 * 1024);
    const echoed = await invoke({ method: 'POST', urlPath: '/echo', body: most });
    expect([echoed.truncated, most.equals(echoed.body)]).toEqual([false, true]);
    const run = (source: string) =>
      invoke({ method: 'POST', urlPath: '/run', body: Buffer.from(source), timeoutSeconds: 1 });
    const long = await invoke({ method: 'POST', urlPath: '/run', body: Buffer.from('"x".repeat(1e6)') });
    expect([long.truncated, long.body.length]).toEqual([true, most.length]);
    expect((await refusalOf(run('new Promise(() => {})'))).reason).toBe('ACTOR_SILENT');
    await site.run(
      'a',
      `new Promise((done) => require('http').createServer((_, answer) => answer.write('so far')).listen(81, done))`,
    );
    const endless = await invoke({ port: 81, timeoutSeconds: 2 });
    expect([endless.truncated, textOf(endless)]).toEqual([true, 'so far']);
    expect((await refusalOf(invoke({ port: 82 }))).reason).toBe('PORT_CLOSED');
  });

  it('needs "invoke", and lets nobody pose as a timer', async () => {
    await site.api.access.createUser({
      user: { metadata: { name: 'reader' }, policies: [{ policy: 'readonly', atespace: 'test' }] },
    });
    const { secret: token } = await site.api.access.createToken({ user: 'reader' });
    const reader = connect({ endpoint: site.torpor.connection().grpc, token });
    expect((await refusalOf(invoke({}, reader))).message).toContain('lacks "invoke"');
    reader.close();
    expect((await refusalOf(invoke({ headers: { 'Torpor-Timer-Id': 'x' } }))).message).toContain(
      "is Torpor's to set",
    );
    expect(await site.stateOf('a')).toBe('SUSPENDED');
  });
});
