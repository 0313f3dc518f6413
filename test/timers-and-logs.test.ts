import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { OutputStore } from '#actor-logs';
import { Nats } from '#messaging';
import { type LogLine, LogStream, TimerState } from '#sdk';
import {
  atespace,
  collect,
  eventually,
  processesOf,
  ref,
  refusalOf,
  spawnCli,
  temporaryDirectory,
  useInstallation,
} from '#test-harness';

// The lease is long, so that a slow restart does not outlast it.
const site = useInstallation({ env: { TORPOR_LEASE_SECONDS: '60' } });
const { createActorOn, pidOf, whileDown } = processesOf(site);
afterEach(() => site.deleteActors());

const suspend = (name: string) => site.api.control.suspendActor({ actor: ref(name) });
const statusOf = async (name: string) => (await site.api.timers.getTimer({ timer: ref(name) })).timer?.status;
const untilTimer = (name: string, expected: object) =>
  eventually(async () => expect(await statusOf(name)).toMatchObject(expected));
const soon = (name: string, actor: string, fields: object = {}) =>
  site.api.timers.createTimer({
    timer: { metadata: ref(name), actor, at: timestampFromMs(Date.now()), ...fields },
  });

/** Makes an actor that notes the requests which claim to be a timer's. */
async function listener(name: string) {
  await site.createActor(name);
  await site.run(
    name,
    `(globalThis.fired = [], require('diagnostics_channel').subscribe('http.server.request.start', ({ request: { method, url, headers } }) =>
      Object.keys(headers).some((name) => name.includes('timer')) && fired.push({ method, url, ...headers })))`,
  );
  return (): Promise<Record<string, string>[]> => site.run(name, 'fired');
}

const localCall = (method: string, path: string, body?: object, headers?: object) =>
  `fetch('http://127.0.0.3:7399${path}', ${JSON.stringify({ method, headers, body: JSON.stringify(body) })})
    .then(async (answer) => ({ http: answer.status, ...(await answer.json()) }))`;
const local = (actor: string, ...call: Parameters<typeof localCall>) => site.run(actor, localCall(...call));

async function logsOf(name: string, query: object = {}, kind: 'actor' | 'actorTemplate' = 'actor') {
  const request = { source: { case: kind, value: ref(name) }, ...query };
  return (await collect(site.api.actorLogs.readActorLogs(request))).flatMap(({ lines }) => lines);
}
const textsOf = (lines: LogLine[]) => lines.map(({ text }) => text);

describe('a timer', () => {
  it('wakes its actor with a request that no caller can forge, and goes with it', async () => {
    const fired = await listener('sleeper');
    await site.call('sleeper', { headers: { 'Torpor-Timer-Id': 'forged', torpor_timer_id: 'forged' } });
    await suspend('sleeper');
    const created = await site.torpor.cli(
      ...['create', 'timer', 'test/nudge', '--actor', 'sleeper', '--in', '1s', '--path', '/run?why=test'],
      ...['--header', 'X-Note: hi', '--body', '42'],
    );
    expect(created).toMatchObject({ code: 0, stdout: 'timer test/nudge created\n' });
    await untilTimer('nudge', { state: TimerState.DONE, lastResult: { httpStatus: 200 } });
    expect(await site.stateOf('sleeper')).toBe('RUNNING');
    expect(await fired()).toMatchObject([
      {
        method: 'POST',
        url: '/run?why=test',
        'x-note': 'hi',
        'content-type': 'application/json',
        'torpor-timer-id': (await statusOf('nudge'))?.lastResult?.firingId,
        'torpor-timer-name': 'nudge',
      },
    ]);

    const file = join(temporaryDirectory(), 'timer.yaml');
    writeFileSync(file, 'kind: Timer\nmetadata: {name: nudge}\nactor: sleeper\ncron: "* * * * * *"\n');
    expect((await site.torpor.cli('apply', '-f', file, '-a', 'test')).stdout).toBe(
      'timer test/nudge updated\n',
    );
    await eventually(async () => {
      const ids = (await fired()).map((request) => request['torpor-timer-id']);
      expect(new Set(ids).size).toBeGreaterThan(2);
    });
    const listed = await site.torpor.cli('get', 'timers', '--actor', 'test/sleeper');
    expect(listed.stdout).toMatch(/nudge +sleeper +\* \* \* \* \* \* .* 200 /);

    await site.deleteActors();
    await eventually(async () => expect((await site.api.timers.listTimers({ atespace })).timers).toEqual([]));
  });

  it('retries under one id, waits out a hold, and says what went wrong', async () => {
    const fired = await listener('moody');
    await soon('refused', 'moody', { request: { path: '/refuse' }, maxAttempts: 2 });
    await soon('silent', 'moody', {
      request: { path: '/run', body: 'new Promise(() => {})' },
      ...{ maxAttempts: 1, timeout: '200ms' },
    });
    await untilTimer('refused', { state: TimerState.FAILED, lastResult: { httpStatus: 500, attempt: 2 } });
    await untilTimer('silent', { lastResult: { failure: { reason: 'ACTOR_SILENT' } } });
    const [first, second] = (await fired()).filter(({ url }) => url === '/refuse');
    expect(second).toEqual({ ...first, 'torpor-timer-attempt': '2' });

    await suspend('moody');
    await site.api.operator.holdActor({ actor: ref('moody'), reason: 'a private note' });
    await soon('patient', 'moody', { maxAttempts: 1 });
    await untilTimer('patient', { lastResult: { failure: { reason: 'ACTOR_HELD' } } });
    expect((await statusOf('patient'))?.lastResult?.failure?.message).not.toContain('private');
    await site.api.operator.releaseActor({ actor: ref('moody') });
    await untilTimer('patient', { state: TimerState.DONE });
  });

  it('is refused, and leaves nothing, if it cannot work', async () => {
    await site.createActor('idle');
    const cases: [object, RegExp][] = [
      [{ at: undefined, cron: '0 25 * * *' }, /timer.cron: is not a cron line .*25/],
      [{ at: undefined, cron: '@daily', timeZone: 'Berlin' }, /time_zone: must be the name/],
      [{ at: timestampFromMs(0) }, /more than an hour ago/],
      [{ request: { headers: { 'Torpor-Timer-Id': 'mine' } } }, /is Torpor's to set/],
      [{ request: { headers: { note: 'a\r\nb: c' } } }, /printable ASCII/],
      [{ actor: 'nobody' }, /no actor "test\/nobody"/],
    ];
    for (const [fields, message] of cases)
      expect((await refusalOf(soon('bad', 'idle', fields))).message).toMatch(message);
    expect(await site.commitsOf('timer', ref('bad'))).toEqual([]);
  });

  it('is sent again, with its id, when the services die before the answer', async () => {
    const fired = await listener('witness');
    const body = 'fired.length > 1 || new Promise(() => {})';
    await soon('crucial', 'witness', { request: { path: '/run', body }, maxAttempts: 1 });
    await eventually(async () => expect(await fired()).toHaveLength(1));
    process.kill(pidOf('actor-workflows'), 'SIGKILL');
    await untilTimer('crucial', { state: TimerState.DONE });
    const [first, second] = await eventually(fired);
    expect(second?.['torpor-timer-id']).toBe(first?.['torpor-timer-id']);
  });
});

describe('the local endpoint', () => {
  it('lets an actor set its own timer and go to sleep, until that wakes it', async () => {
    const fired = await listener('agent');
    await site.createActor('twin');
    await soon('imposed', 'agent', { at: undefined, cron: '@yearly' });
    expect(await local('twin', 'PUT', '/v1/timers/alarm', { cron: '@yearly' })).toMatchObject({ http: 201 });
    expect(await local('agent', 'GET', '/v1/timers')).toEqual({ http: 200, timers: [] });
    for (const name of ['alarm', 'imposed'])
      expect(await local('agent', 'DELETE', `/v1/timers/${name}`)).toMatchObject({ http: 404 });
    expect(await local('twin', 'DELETE', '/v1/timers/alarm')).toMatchObject({ http: 200, name: 'alarm' });

    expect(await local('agent', 'PUT', '/v1/timers/alarm', { after: '1h' })).toMatchObject({ http: 201 });
    expect(await local('agent', 'POST', '/v1/sleep')).toEqual({ http: 202 });
    await site.untilState('agent', 'SUSPENDED');
    expect(JSON.stringify(await site.commitsOf('actor', ref('agent')))).toContain('SLEEP_CAUSE_SELF');
    expect(await local('agent', 'PUT', '/v1/timers/alarm', { after: '10ms' })).toMatchObject({ http: 200 });
    await eventually(async () => expect(await fired()).toMatchObject([{ 'torpor-timer-name': 'alarm' }]));

    const { actorJwt } = await local('agent', 'POST', '/v1/jwt', { audience: 'shop' });
    expect(JSON.parse(Buffer.from(actorJwt.split('.')[1], 'base64url').toString())).toMatchObject({
      sub: 'atespaces:test:actors:agent',
      aud: ['shop'],
    });
    expect(await site.auditEntries({ action: 'mint' })).toMatchObject([{ principal: 'actor:test/agent' }]);
  });

  it('explains what it refuses, and bounds its callers', async () => {
    await site.createActor('clumsy');
    const cases: [Parameters<typeof localCall>, number, RegExp][] = [
      [['PUT', '/v1/timers/a', { after: 'soon' }], 400, /after: must be a time/],
      [['PUT', '/v1/timers/a', { cron: '* * * * * *' }], 400, /five fields/],
      [['PUT', '/v1/timers/a', { when: 1 }], 400, /"when" is unknown/],
      [['PUT', '/v1/timers/A.b', { after: '1s' }], 400, /lowercase/],
      [['POST', '/v1/jwt'], 400, /audience/],
      [['GET', '/v1/sleep'], 405, /takes POST/],
      [['GET', '/'], 404, /\/v1\/timers/],
      [['POST', '/v1/sleep', {}, { origin: 'http://page.example' }], 403, /web page/],
    ];
    for (const [call, http, message] of cases)
      expect(await local('clumsy', ...call)).toMatchObject({ http, message: expect.stringMatching(message) });
    const flood = `(async () => { for (;;) { const answer = await ${localCall('GET', '/v1/actor')};
      if (answer.name !== 'clumsy') return answer; } })()`;
    expect(await site.run('clumsy', flood)).toMatchObject({ http: 429, reason: 'RATE_LIMITED' });
  });

  it('does nothing for a golden build, whose log stays with its template', async () => {
    const script = `${localCall('PUT', '/v1/timers/a', { after: '1s' })}
      .then(({ reason }) => { console.log(reason); require('./server.js'); })`;
    await site.readyTemplate('eager', {}, { command: ['node', '-e', script] });
    await eventually(async () =>
      expect(textsOf(await logsOf('eager', {}, 'actorTemplate'))).toEqual(['GOLDEN_BUILD']),
    );
  });
});

describe("an actor's log", () => {
  it('follows it through adoption, sleep, a move and a crash, and goes with it', async () => {
    const { metadata } = await createActorOn('worker-0', 'talker');
    const follower = spawnCli(['logs', '-f', 'test/talker', '--data', site.torpor.data]);
    await site.run('talker', 'console.log("one")');
    await eventually(() => expect(follower.printed.stdout).toBe('one\n'));

    await whileDown('worker-0', 'SIGKILL', async () => {});
    expect(await eventually(() => local('talker', 'GET', '/v1/timers'))).toMatchObject({ http: 200 });
    await site.run('talker', 'console.error("two")');
    await suspend('talker');
    await eventually(async () => expect(await logsOf('talker')).toHaveLength(2));
    expect(await logsOf('talker')).toMatchObject([
      { text: 'one', container: 'app', stream: LogStream.STDOUT },
      { text: 'two', container: 'app', stream: LogStream.STDERR },
    ]);
    const tail = await site.torpor.cli('logs', 'actor', 'talker', '-a', 'test', '-c', 'app', '--tail', '1');
    expect([tail.stdout, await site.stateOf('talker')]).toEqual(['two\n', 'SUSPENDED']);
    expect((await refusalOf(logsOf('talker', { container: 'db' }))).message).toMatch(/Choose among: app/);

    const actor = await site.getActor('talker');
    Object.assign(actor.workerSelector?.matchLabels ?? {}, { 'torpor/worker': 'worker-1' });
    await site.api.control.updateActor({ actor });
    await site.call('talker', { path: '/exit' });
    await site.untilState('talker', 'CRASHED');
    await eventually(() => expect(follower.printed.stdout).toContain('giving up'));

    await site.deleteActors();
    expect(await follower.ended).toEqual({
      code: 0,
      stdout: 'one\ntwo\ngiving up on purpose\n',
      stderr: 'The actor test/talker was deleted.\n',
    });
    const nats = await Nats.connect(site.torpor.connection().nats);
    const store = new OutputStore(nats);
    await eventually(async () =>
      expect(await store.last({ atespace, uid: `${metadata?.uid}` })).toBeUndefined(),
    ).finally(() => nats.connection.close());
  });

  it('does not hold up a flood, marks what it drops, and keeps the end', async () => {
    await site.createActor('flood');
    await site.run(
      'flood',
      `new Promise((done) => process.stdout.write(('x'.repeat(999) + '\\n').repeat(20_000) + 'the end\\n', done))`,
    );
    await eventually(async () => expect(textsOf(await logsOf('flood', { tail: 1 }))).toEqual(['the end']));
    const lines = await logsOf('flood');
    const dropped = lines.reduce((sum, { droppedBytes }) => sum + Number(droppedBytes), 0);
    expect(dropped).toBeGreaterThan(0);
    expect(textsOf(lines).join('').length).toBeLessThan(5 * 1024 * 1024);
  });
});
