import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fromJson, toJson } from '@bufbuild/protobuf';
import { type CloudEvent, HTTP } from 'cloudevents';
import { connect as connectNats } from 'nats';
import { Webhook as Verifier } from 'standardwebhooks';
import { EventLog } from '#event-store';
import { Nats } from '#messaging';
import { ActorSchema, ActorState, connect, type ResourceChange } from '#sdk';
import {
  atespace,
  eventually,
  Receiver,
  ref,
  refusalOf,
  spawnCli,
  temporaryDirectory,
  useInstallation,
} from '#test-harness';
import { packageRoot } from '#toolchain';

const site = useInstallation({
  args: ['--workers', '1'],
  env: { TORPOR_EGRESS_ALLOW_RANGES: '127.0.0.1', TORPOR_EGRESS_RESOLVERS: 'none' },
});
const closers: (() => unknown)[] = [];

afterEach(() => Promise.all(closers.splice(0).map((close) => close())));

function untilTheEnd() {
  const controller = new AbortController();
  closers.push(() => controller.abort());
  return controller.signal;
}

/** Gathers what a watch gives, once it has its first cursor. */
function watch(request: object) {
  const seen = { changes: [] as ResourceChange[], cursor: '' };
  return new Promise<typeof seen>((resolve, reject) => {
    (async () => {
      for await (const { changes, cursor } of site.api.watch.watch(request, { signal: untilTheEnd() })) {
        seen.changes.push(...changes);
        seen.cursor = cursor;
        if (cursor) resolve(seen);
      }
    })().catch(reject);
  });
}

/** Reads server-sent events as a browser would. */
async function eventSource(query: string, headers: Record<string, string> = {}) {
  const { http, token } = site.torpor.connection();
  const response = await fetch(`${http}/events?${query}`, {
    headers: { authorization: `Bearer ${token}`, ...headers },
    signal: untilTheEnd(),
  });
  let text = '';
  const ended = (async () => {
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) text += chunk;
  })().catch(() => {});
  const blocks = () => text.split('\n\n').slice(0, -1);
  const fieldsOf = (block: string) =>
    Object.fromEntries(block.split('\n').map((line) => line.split(/: (.*)/s)));
  const events = () =>
    blocks()
      .map(fieldsOf)
      .flatMap(({ event, id, data }) => (data ? [{ event, id, data: JSON.parse(data) }] : []));
  return { response, ended, events, text: () => text };
}

async function tenant(name: string, policy: string, place = atespace) {
  await site.api.access.createUser({ user: { metadata: { name }, policies: [{ policy, atespace: place }] } });
  const { secret, token } = await site.api.access.createToken({ user: name });
  const client = connect({ endpoint: site.torpor.connection().grpc, token: secret });
  closers.push(client.close);
  return { ...client, secret, revoke: () => site.api.access.revokeToken({ name: token?.metadata?.name }) };
}

const typesIn = (changes: ResourceChange[]) =>
  changes.flatMap(({ events }) => events.map(({ type }) => type));
const configMap = (name: string, place = atespace) =>
  site.api.configMaps.createConfigMap({
    configMap: { metadata: { atespace: place, name }, data: { key: name } },
  });

test('a watch keeps a live copy of the actors, and resumes with no gap and no repeat', async () => {
  for (const name of ['kept', 'before', 'during']) await site.createActor(name);
  await site.api.control.deleteActor({ actor: ref('before') });
  const request = { atespace, kinds: ['actor'], withState: true };
  const seen = await watch(request);
  expect(seen.changes.map(({ name, events, cursor }) => [name, events, cursor])).toEqual([
    ['kept', [], ''],
    ['during', [], ''],
  ]);
  const start = seen.cursor;

  await site.count('kept');
  await site.api.control.suspendActor({ actor: ref('kept') });
  await site.createActor('after');
  await site.api.control.deleteActor({ actor: ref('during') });
  await eventually(() => expect(typesIn(seen.changes)).toContain('ActorDeleted'));
  const copy = new Map(seen.changes.map(({ name, resource }) => [name, resource]));
  const { actors } = await site.api.control.listActors({ atespace });
  expect(Object.fromEntries([...copy].filter(([, resource]) => resource))).toEqual(
    Object.fromEntries(actors.map((actor) => [actor.metadata?.name, toJson(ActorSchema, actor)])),
  );

  const changes = seen.changes.slice(2);
  const resumed = await watch({ ...request, cursor: changes[1].cursor });
  await eventually(() => expect(resumed.changes).toEqual(changes.slice(2)));
  const woken = await watch({ types: ['ActorResumed'], cursor: start });
  await eventually(() => expect(typesIn(woken.changes)).toEqual(['ActorResumed']));
  expect(fromJson(ActorSchema, woken.changes[0].resource).status?.state).toBe(ActorState.RUNNING);
});

test('the state of every kind can be given, and none shows its record', async () => {
  const { changes } = await watch({ withState: true });
  expect([...new Set(changes.map(({ kind }) => kind))]).toEqual(
    expect.arrayContaining(['atespace', 'template', 'actor', 'tag', 'worker', 'image']),
  );
  expect(JSON.stringify(changes.map(({ resource }) => resource))).not.toMatch(/"(epoch|lease|objects)"/);
});

test('server-sent events show a tenant its own alone, resume by Last-Event-ID, and end with the token', async () => {
  await site.api.control.createAtespace({ atespace: { metadata: { name: 'other' } } });
  for (const place of [atespace, 'other']) await configMap('first', place);
  const { secret, revoke } = await tenant('viewer', 'readonly', 'other');
  const headers = { authorization: `Bearer ${secret}` };
  const query = 'kind=configmap,secret&type=ConfigMapCreated&state=true';
  const source = await eventSource(query, headers);
  expect(source.response.headers.get('content-type')).toBe('text/event-stream');
  await eventually(() => expect(source.events()).toHaveLength(2));
  for (const name of ['second', 'third'])
    for (const place of [atespace, 'other']) await configMap(name, place);
  await eventually(() => expect(source.events()).toHaveLength(4));
  expect(source.events()).toMatchObject([
    { event: 'state', id: undefined, data: { atespace: 'other', name: 'first' } },
    { event: 'synced', id: expect.any(String) },
    { event: 'change', data: { atespace: 'other', name: 'second', events: [{ type: 'ConfigMapCreated' }] } },
    { event: 'change', data: { atespace: 'other', resource: { metadata: { name: 'third' } } } },
  ]);

  const again = await eventSource(query, { ...headers, 'last-event-id': source.events()[2].id });
  await eventually(() => expect(again.events()).toMatchObject([{ event: 'synced' }, source.events()[3]]));
  await eventually(() => expect(again.text()).toMatch(/^: keep-alive\nid: \S+\n\n/m));
  expect((await eventSource(`atespace=${atespace}`, headers)).response.status).toBe(403);
  await revoke();
  await source.ended;
  expect(source.events().at(-1)).toMatchObject({ event: 'failure', data: { code: 'unauthenticated' } });
});

test.each([
  ['kind=actors', 400, 'is not a kind'],
  ['kind=tag&type=ActorCrashed', 400, 'is not a type of tag event'],
  ['kinds=actor', 400, 'is not a parameter'],
  ['atespace=a.>', 400, 'atespace'],
  ['atespace=a&atespace=b', 400, 'more than once'],
  ['cursor=12', 400, 'was not given by a watch'],
  ['cursor=00000000-1', 410, 'of another installation'],
])('GET /events?%s is refused with %i', async (query, status, words) => {
  const source = await eventSource(query);
  await source.ended;
  expect([source.response.status, JSON.parse(source.text()).message]).toEqual([
    status,
    expect.stringContaining(words),
  ]);
});

test('torpor watch prints the state, then the changes', async () => {
  const cli = spawnCli(['watch', 'actors', 'test/after', '--data', site.torpor.data]);
  closers.push(() => cli.child.kill());
  let output = '';
  cli.child.stdout.on('data', (chunk) => (output += chunk));
  await eventually(() => expect(output).toMatch(/^actor +test\/after +SUSPENDED +-$/m));
  await site.api.control.deleteActor({ actor: ref('after') });
  await eventually(() => expect(output).toMatch(/^actor +test\/after +GONE +.*ActorDeleted$/m));
});

test('the example subscriber goes on where it stopped, as a NATS user that can do nothing else', async () => {
  const url = new URL(`${site.torpor.connection().natsSubscriber}`);
  async function runUntil(line: RegExp) {
    const child = spawn(process.execPath, [join(packageRoot(), 'dist/examples/subscriber/main.js')], {
      env: { NATS_URL: url.href },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    closers.push(() => child.kill());
    let output = '';
    child.stdout.on('data', (chunk) => (output += chunk));
    await eventually(() => expect(output).toMatch(line));
    child.kill();
    await once(child, 'close');
    return output;
  }
  expect(await runUntil(/test\/after was created/)).toMatch(
    /test\/kept was created by root\n(.*\n)*test\/kept is awake\ntest\/kept sleeps in [1-9]/,
  );
  await site.createActor('missed');
  // As a restore leaves it.
  const own = await Nats.connect(site.torpor.connection().nats);
  closers.push(() => own.connection.close());
  const { consumers } = await own.connection.jetstreamManager();
  await consumers.update('TORPOR_EVENTS', 'subscriber-local', { max_ack_pending: 1024 });
  expect(await runUntil(/missed/)).toBe('test/missed was created by root\n');
  expect((await consumers.info('TORPOR_EVENTS', 'subscriber-local')).config.max_ack_pending).toBe(1);

  const inboxPrefix = 'torpor.subscriber.local.in';
  const nats = await connectNats({ servers: url.host, user: url.username, pass: url.password, inboxPrefix });
  closers.push(() => nats.close());
  for (const subject of ['torpor.events.actor.test.forged', '$JS.API.STREAM.INFO.TORPOR_EVENTS'])
    await expect(nats.request(subject)).rejects.toMatchObject({ code: 'PERMISSIONS_VIOLATION' });
  const manager = await nats.jetstreamManager({
    apiPrefix: 'torpor.subscriber.local.out.$JS.API',
    checkAPI: false,
  });
  await expect(manager.streams.info('TORPOR_EVENTS')).rejects.toThrow(
    'may use only the consumer subscriber-local',
  );
  expect(await manager.consumers.delete('TORPOR_EVENTS', 'subscriber-local')).toBe(true);
});

test('a webhook is sent no kind that its owner may not watch, and only to an address that is allowed', async () => {
  const receiver = await Receiver.start();
  closers.push(() => receiver.stop());
  const rules = [
    { resource: 'webhook', verbs: ['create', 'list', 'delete'] },
    { resource: 'actor', verbs: ['watch'] },
  ];
  await site.api.access.createPolicy({ policy: { metadata: { name: 'hooks' }, rules } });
  const { webhooks } = await tenant('integrator', 'hooks');
  const add = (fields: object) =>
    webhooks.createWebhook({ webhook: { metadata: ref('own'), url: receiver.url, ...fields } });
  for (const fields of [{ kinds: ['configmap'] }, { types: ['ConfigMapCreated'] }])
    expect((await refusalOf(add(fields))).message).toContain('"watch" on configmap');
  const beyond = await Receiver.start({ address: '127.0.0.2' });
  closers.push(() => beyond.stop());
  expect((await refusalOf(add({ url: beyond.url }))).reason).toBe('EGRESS_ADDRESS_REFUSED');

  await add({});
  await configMap('unseen');
  await site.createActor('seen');
  await eventually(async () => {
    const [listed] = (await webhooks.listWebhooks({})).webhooks;
    expect(listed.status).toMatchObject({ owner: 'user:integrator', delivered: 2n });
  });
  expect(receiver.requests.map(({ event }) => event.type)).toEqual([
    'torpor.v1.ActorReserved',
    'torpor.v1.ActorCreated',
  ]);
  await webhooks.deleteWebhook({ webhook: ref('own') });
});

test('a webhook gets signed CloudEvents in order and with no gap, though the services are killed', async () => {
  const receiver = await Receiver.start();
  closers.push(() => receiver.stop());
  const url = receiver.url.replace('127.0.0.1', 'localhost');
  const created = await site.torpor.cli('create', 'webhook', 'test/ops', '--url', url, '--kind', 'actors');
  const verifier = new Verifier(created.stdout.trim());
  expect((await site.torpor.cli('webhook', 'ping', 'test/ops')).stdout).toBe(
    'webhook test/ops answered 204\n',
  );

  receiver.answer = ({ event }) => (event.type === 'torpor.v1.ActorResumed' ? 503 : 204);
  await site.createActor('alice');
  await site.count('alice');
  await site.api.control.suspendActor({ actor: ref('alice') });
  await eventually(async () =>
    expect((await site.api.webhooks.getWebhook({ webhook: ref('ops') })).webhook?.status?.retrying).toBe(1),
  );
  const table = await site.torpor.cli('get', 'webhooks', '-a', atespace);
  expect([table.stdout, table.stderr]).toEqual([
    expect.stringMatching(/ops +FAILING/),
    'ops: The endpoint answered 503.\n',
  ]);

  const [pid] = site.torpor.connection().pids.identity;
  process.kill(pid, 'SIGKILL');
  receiver.answer = () => 204;
  await eventually(() => site.api.operator.holdActor({ actor: ref('alice') }));
  await eventually(() => expect(receiver.accepted.at(-1)?.event.type).toBe('torpor.v1.ActorHeld'));

  const events = receiver.accepted.map(({ body, headers }) => {
    verifier.verify(body, headers);
    const event = HTTP.toEvent({ headers, body }) as CloudEvent;
    expect([event.validate(), event.id]).toEqual([true, headers['webhook-id']]);
    return event;
  });
  const [ping, ...firsts] = new Map(events.map((event) => [event.id, event])).values();
  expect(ping.type).toBe('torpor.v1.WebhookPinged');
  expect(firsts.map(({ type }) => type.replace('torpor.v1.', ''))).toEqual(await site.eventsOf('alice'));
  expect(firsts.map(({ sequence }) => sequence)).toEqual(firsts.map(({ sequence }) => sequence).sort());
  expect(firsts.at(-1)).toMatchObject({
    source: '/atespaces/test',
    subject: 'actor/alice',
    data: { name: 'alice', principal: 'root', resource: toJson(ActorSchema, await site.getActor('alice')) },
  });
  const stored = JSON.stringify(await site.commitsOf('webhook', ref('ops')));
  expect(stored + site.torpor.output()).not.toContain(created.stdout.trim().slice('whsec_'.length));
  await site.api.webhooks.deleteWebhook({ webhook: ref('ops') });
});

test('a webhook from a manifest lists what it gave up, and the CLI sends that again', async () => {
  const receiver = await Receiver.start();
  closers.push(() => receiver.stop());
  receiver.answer = () => 500;
  const file = join(temporaryDirectory(), 'webhook.yaml');
  const manifest = `kind: Webhook\nmetadata: { atespace: test, name: brief }\nurl: ${receiver.url}\n`;
  writeFileSync(file, `${manifest}types: [ConfigMapCreated]\nretryFor: 0s\n`);
  expect((await site.torpor.cli('apply', '-f', file)).stdout).toBe('webhook test/brief created\n');
  await configMap('lost');
  await eventually(async () =>
    expect((await site.api.webhooks.listWebhookFailures({ webhook: ref('brief') })).failures).toMatchObject([
      { attempts: 3, event: { name: 'lost', type: 'ConfigMapCreated' }, lastAttempt: { httpStatus: 500 } },
    ]),
  );
  receiver.answer = () => 200;
  const retried = await site.torpor.cli('webhook', 'retry', 'test/brief', '--all');
  expect([retried.code, retried.stdout]).toEqual([0, `${receiver.accepted[0].event.id} delivered\n`]);
});

test('a cursor from before a purge, or older than retention, gets an error that says so', async () => {
  const { cursor } = await watch({});
  await site.api.purge.purgeAtespace({ atespace: { name: 'other' } });
  const expiry = (words: string) => ({
    code: 'OUT_OF_RANGE',
    reason: 'CURSOR_EXPIRED',
    message: expect.stringContaining(words),
  });
  expect(await refusalOf(watch({ cursor }))).toEqual(expiry('before a purge'));
  await watch({ cursor, atespace });

  const nats = await Nats.connect(site.torpor.connection().nats);
  closers.push(() => nats.connection.close());
  const log = await EventLog.open(nats);
  await log.advanceHorizon({ sequence: await log.lastSequence(), storedAt: Date.now(), movedAt: Date.now() });
  expect(await refusalOf(watch({ cursor, atespace }))).toEqual(expiry('older than the history that is kept'));
  expect((await watch({ atespace, name: 'alice', withState: true })).changes).toHaveLength(1);
});
