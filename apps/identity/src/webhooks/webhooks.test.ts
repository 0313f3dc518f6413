import 'reflect-metadata';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { Webhook as Verifier } from 'standardwebhooks';
import * as domain from '#domain';
import { Dialer } from '#egress';
import {
  EventLog,
  LogReader,
  LogState,
  Purges,
  Reactions,
  Reservations,
  Resources,
  Retention,
  readerPrefix,
  streamName,
} from '#event-store';
import { Background, Nats, withCallContext } from '#messaging';
import * as pb from '#protocol';
import {
  eventually,
  makeCertificate,
  never,
  Receiver,
  refusalOf,
  startServers,
  type TestServers,
} from '#test-harness';
import { MasterKeys, Vault } from '#vault';
import { DeliveryNotes } from '#webhook-deliveries';
import { ValueStore } from '../secrets/value-store.js';
import { AttemptsController } from './attempts.controller.js';
import { Clearances } from './clearances.js';
import { Dispatcher } from './dispatcher.js';
import { Endpoint } from './endpoint.js';
import { reasonToDisable, tallied } from './retry-policy.js';
import { WebhooksController } from './webhooks.controller.js';

const { globalRef, identityOf, registryKind, webhookKind } = domain;
const dialerWith = (settings = {}) =>
  new Dialer({ allowedRanges: ['127.0.0.1'], hosts: [], resolvers: [], extraAuthorities: [], ...settings });

let servers: TestServers<'nats'>;
let nats: Nats;
let log: EventLog;
let resources: Resources;
let vault: Vault;
let notes: DeliveryNotes;
let replica: ReturnType<typeof startReplica>;
let receiver: Receiver;
let atespace: string;
const made: domain.Ref[] = [];

function startReplica() {
  const background = new Background();
  const [reader, reactions, dialer] = [
    new LogReader(log, nats),
    new Reactions(log, background),
    dialerWith(),
  ];
  const [state, store] = [new LogState(log, reader), new ValueStore(vault, resources)];
  const clearances = new Clearances(resources, store);
  const joined = [new Reservations(resources, reactions), new Purges(log, resources, background)];
  new Dispatcher(
    log,
    reader,
    state,
    resources,
    reactions,
    background,
    notes,
    clearances,
    dialer,
  ).onApplicationBootstrap();
  return {
    commands: new WebhooksController(
      resources,
      log,
      state,
      store,
      clearances,
      notes,
      dialer,
      background,
      ...joined,
    ),
    attempts: new AttemptsController(resources, log, clearances, notes, dialer),
    stop: () => background.onModuleDestroy(),
  };
}

async function newAtespace() {
  const ref = globalRef(`a${randomUUID().slice(0, 8)}`);
  await resources.execute(domain.atespaceKind, ref, (state) =>
    domain.atespaces.createAtespace(state, { ...ref, uid: randomUUID() }),
  );
  return ref.name;
}

beforeAll(async () => {
  servers = await startServers(['nats']);
  nats = await Nats.connect(servers.nats);
  log = await EventLog.open(nats);
  [resources, notes] = [new Resources(log), new DeliveryNotes(log)];
  vault = await Vault.open(nats, MasterKeys.parse('k'.repeat(32)));
  replica = startReplica();
});
beforeEach(async () => {
  [atespace, receiver] = [await newAtespace(), await Receiver.start()];
});
afterEach(async () => {
  for (const webhook of made.splice(0)) await replica.commands.delete({ webhook });
  receiver.stop();
});
afterAll(async () => {
  await replica?.stop();
  await nats?.connection.close();
  await servers?.stop();
});

const hook = () => ({ atespace, name: 'hook' });
const as = (principal, work) => withCallContext({ principal }, work);

async function subscribe(fields = {}, principal = 'root') {
  const webhook = create(pb.WebhookSchema, {
    metadata: hook(),
    url: receiver.url,
    types: ['RegistryChecked'],
    ...fields,
  });
  const created = await as(principal, () => replica.commands.create({ webhook }));
  made.push(domain.refOf(webhook.metadata));
  return { ...created, uid: created.webhook.metadata.uid };
}

const current = async () => notes.withStatus(domain.webhookView(await resources.get(webhookKind, hook())));
const untilStatus = (status) =>
  eventually(async () => expect((await current()).status).toMatchObject(status));
const update = async (changes) => {
  const webhook = { ...(await current()), ...changes };
  return as('root', () => replica.commands.update({ webhook }));
};

/** One message for each word: "a1" is an event of the resource a, and "a1+a2" two events of one command. */
async function write(words: string, place = atespace) {
  for (const word of words.split(' ')) {
    const ref = { atespace: place, name: word.replace(/\d.*/, '') };
    await resources.execute(registryKind, ref, (state) => [
      ...(state ? [] : [create(pb.RegistryReservedSchema, { metadata: { ...ref, uid: randomUUID() } })]),
      ...(state ? [] : [create(pb.RegistryCreatedSchema)]),
      ...word.split('+').map((message) => create(pb.RegistryCheckedSchema, { status: { message } })),
    ]);
  }
}

const wordOf = ({ event }) => event.data.event.status?.message ?? event.type;
const accepted = (prefix = '') => receiver.accepted.map(wordOf).filter((word) => word.startsWith(prefix));
const untilAccepted = (words: string) => eventually(() => expect(accepted().sort().join(' ')).toBe(words));
const refuse = (word: string, status = 500) => {
  receiver.answer = (request) => (wordOf(request).startsWith(word) ? status : 204);
};

test("keeps each resource's order and sends its atespace's events alone, with two replicas and across a handover", async () => {
  const other = startReplica();
  await write('a0');
  await subscribe();
  await write('x1', await newAtespace());
  const inFlight = new Set<string>();
  const overlaps: string[] = [];
  receiver.answer = async ({ event: { subject } }) => {
    if (inFlight.has(subject)) overlaps.push(subject);
    inFlight.add(subject);
    await log.lastSequence();
    inFlight.delete(subject);
    return 200;
  };
  const words = (name, from) => Array.from({ length: 20 }, (_, index) => `${name}${from + index}`);
  await Promise.all(['a', 'b', 'c'].map((name) => write(words(name, 1).join(' '))));
  await untilStatus({ delivered: 60n });
  await Promise.all([replica.stop(), other.stop()]);
  await Promise.all(['a', 'b', 'c'].map((name) => write(words(name, 21).join('+'))));
  replica = startReplica();
  await untilStatus({ delivered: 120n, retrying: 0, state: pb.WebhookStatus_State.ACTIVE });
  for (const name of ['a', 'b', 'c']) expect(accepted(name)).toEqual([...words(name, 1), ...words(name, 21)]);
  expect([receiver.requests.length, overlaps]).toEqual([120, []]);
});

test('an event that fails holds up its own resource alone, also across a restart', async () => {
  await subscribe();
  refuse('a2');
  await write('a1+a2+a3 b1 a4 b2');
  await untilAccepted('a1 b1 b2');
  await untilStatus({
    state: pb.WebhookStatus_State.FAILING,
    retrying: 1,
    delivered: 3n,
    lastFailure: { httpStatus: 500 },
  });
  await replica.stop();
  await write('a5');
  refuse('nothing');
  replica = startReplica();
  await eventually(() => expect(accepted('a')).toEqual(['a1', 'a2', 'a3', 'a4', 'a5']));
  const tries = receiver.requests.filter((request) => wordOf(request) === 'a2');
  expect([tries.length > 1, new Set(tries.map(({ body }) => body)).size]).toEqual([true, 1]);
});

test('an endpoint that hangs holds up no other, and what waits for it is bounded', async () => {
  const { uid } = await subscribe();
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  receiver.answer = () => released.then(() => 200);
  const names = Array.from(
    { length: 100 },
    (_, index) => `${[...String(index)].map((digit) => 'abcdefghij'[digit]).join('')}1`,
  );
  await write(names.join(' '));

  const [neighbour, theirs] = [await newAtespace(), await Receiver.start()];
  await subscribe({ metadata: { atespace: neighbour, name: 'hook' }, url: theirs.url });
  await write('x1', neighbour);
  await eventually(() => expect(theirs.accepted.map(wordOf)).toEqual(['x1']));
  theirs.stop();
  await eventually(async () => expect((await notes.progress(uid))?.lanes).toHaveLength(64));
  expect(receiver.requests).toHaveLength(8);
  release();
  await untilAccepted(names.sort().join(' '));
});

test('gives an event up, goes on, and sends it again when asked', async () => {
  const { uid } = await subscribe({ retryFor: '0s' });
  refuse('a1', 400);
  await write('a1 a2');
  await untilAccepted('a2');
  await untilStatus({ givenUp: 1n, retrying: 0 });
  const [failure] = await notes.failures(uid);
  expect(failure).toMatchObject({
    id: receiver.requests[0].event.id,
    attempts: 3,
    lastAttempt: { httpStatus: 400 },
  });

  const retry = () => replica.attempts.retry({ webhook: hook(), id: failure.id });
  expect((await retry()).attempt).toMatchObject({ reason: 'ENDPOINT_REFUSED' });
  expect(await notes.failures(uid)).toMatchObject([{ attempts: 4 }]);
  refuse('nothing');
  expect((await retry()).attempt).toMatchObject({ reason: '', httpStatus: 204 });
  expect([accepted(), await notes.failures(uid)]).toEqual([['a2', 'a1'], []]);
  expect((await refusalOf(retry())).reason).toBe('NO_SUCH_FAILURE');
});

test('a replay sends all again, but nothing from before the webhook', async () => {
  await write('a0');
  await subscribe();
  await write('a1 a2');
  await untilAccepted('a1 a2');
  await replica.commands.replay({ webhook: hook(), sinceTime: timestampFromMs(0) });
  await write('a3');
  await eventually(() => expect(accepted().slice(-3)).toEqual(['a1', 'a2', 'a3']));
  expect([accepted().length >= 5, accepted('a0')]).toEqual([true, []]);
});

test('a 410 disables it, and it goes on from there once it is enabled', async () => {
  await subscribe();
  refuse('a', 410);
  await write('a1');
  await untilStatus({ state: pb.WebhookStatus_State.DISABLED, message: expect.stringContaining('410') });
  await write('a2 b1');
  refuse('nothing');
  await update({ disabled: false });
  await untilAccepted('a1 a2 b1');
  expect(accepted('a')).toEqual(['a1', 'a2']);
});

test('a former secret signs until its overlap ends, and the vault keeps no other', async () => {
  const secrets = [(await subscribe()).secret];
  async function validAfter(overlapSeconds: number | undefined, word: string) {
    secrets.push((await replica.commands.rotate({ webhook: hook(), overlapSeconds })).secret);
    await write(word);
    const { body, headers } = await eventually(() =>
      domain.present(receiver.accepted.find((each) => wordOf(each) === word)),
    );
    return secrets.map((secret) => {
      try {
        return Boolean(new Verifier(secret).verify(body, headers));
      } catch {
        return false;
      }
    });
  }
  expect(await validAfter(undefined, 'a1')).toEqual([true, true]);
  expect(await validAfter(60, 'a2')).toEqual([false, true, true]);
  expect(await validAfter(0, 'a3')).toEqual([false, false, false, true]);
  await replica.commands.delete({ webhook: made.pop() });
  expect(await vault.namesUnder(`values.webhook.${atespace}.`)).toEqual([]);
});

test("is sent nothing that follows the end of its owner's rights, until another takes it over", async () => {
  const user = { ...globalRef('ann'), uid: randomUUID() };
  const atespaceUid = identityOf(await resources.get(domain.atespaceKind, globalRef(atespace))).uid;
  await resources.execute(domain.userKind, user, () => [
    create(pb.UserCreatedSchema, { metadata: user }),
    create(pb.UserPolicyAttachedSchema, { attachment: { policy: 'readonly', atespace, atespaceUid } }),
  ]);
  await subscribe({}, 'user:ann');
  await write('a1');
  await untilAccepted('a1');
  await resources.change(domain.userKind, user, (record) =>
    domain.users.update(record, { ...record, attachments: [] }),
  );
  await write('a2');
  await untilStatus({ state: pb.WebhookStatus_State.DISABLED, message: expect.stringContaining('user:ann') });
  expect(accepted()).toEqual(['a1']);
  expect((await update({ disabled: false })).webhook.status.owner).toBe('root');
  await untilAccepted('a1 a2');
});

test('writes no event of its own, and once none is left, keeps no note and no reader of the whole log', async () => {
  const { uid } = await subscribe({ types: [] });
  const end = await log.lastSequence();
  await untilStatus({ delivered: 1n });
  expect([accepted(), await log.lastSequence()]).toEqual([['torpor.v1.WebhookCreated'], end]);
  const filters = async () =>
    (await log.manager.consumers.list(streamName).next())
      .filter(({ name }) => name.startsWith(readerPrefix))
      .map(({ config }) => config.filter_subject);
  expect(await filters()).toContain('torpor.events.>');
  await replica.commands.delete({ webhook: made.pop() });
  await eventually(async () => {
    expect(await filters()).toEqual(['torpor.events.webhook.>']);
    expect(await notes.progress(uid)).toBeUndefined();
  });
});

test.each([
  [{ url: 'ftp://localhost/' }, 'must begin with http'],
  [{ url: 'http://' }, 'name a host'],
  [{ url: 'http://ann:secret@localhost/' }, 'no user or password'],
  [{ retryFor: '4d' }, 'at most 72h'],
  [{ retryFor: 'soon' }, 'at most 72h'],
  [{ kinds: ['worker'] }, '"worker" is not a kind'],
  [{ kinds: ['tag'], types: ['ActorCrashed'] }, 'not a type of tag event'],
])('refuses %j, and stores nothing', async (fields, words) => {
  const end = await log.lastSequence();
  expect(await refusalOf(subscribe(fields))).toMatchObject({
    code: 'INVALID_ARGUMENT',
    message: expect.stringContaining(words),
  });
  expect([await log.lastSequence(), await vault.namesUnder(`values.webhook.${atespace}.`)]).toEqual([
    end,
    [],
  ]);
});

test('an atespace has at most 16, also when they race', async () => {
  const add = (index) => subscribe({ metadata: { atespace, name: `hook-${index}` }, disabled: true });
  for (let index = 0; index < 14; index++) await add(index);
  await Promise.allSettled([14, 15, 16, 17].map(add));
  expect(made.length).toBeLessThanOrEqual(16);
  while (made.length < 16) await add(100 + made.length);
  expect((await refusalOf(add(99))).reason).toBe('TOO_MANY_WEBHOOKS');
});

describe('an endpoint', () => {
  async function post(url: string, dialer: Dialer) {
    const done = new AbortController();
    return new Endpoint(url, dialer, done.signal)
      .post({ id: 'evt_1', body: '{}' }, [])
      .finally(() => done.abort());
  }

  test.each(['127.0.0.1', 'hook.test', '2130706433', '[::ffff:127.0.0.1]'])(
    'at %s is reached only if the operator allows its address',
    async (host) => {
      const [url, hosts] = [receiver.url.replace('127.0.0.1', host), [['hook.test', '127.0.0.1']]];
      expect(await post(url, dialerWith({ hosts, allowedRanges: [] }))).toMatchObject({
        reason: 'EGRESS_ADDRESS_REFUSED',
        message: expect.stringContaining('TORPOR_EGRESS_ALLOW_RANGES'),
      });
      expect(receiver.requests).toEqual([]);
      expect(await post(receiver.url, dialerWith())).toMatchObject({ httpStatus: 204 });
    },
  );

  test('cannot redirect, and can ask for a pause', async () => {
    receiver.answer = (_, response) => {
      response.setHeader('location', `${receiver.url}/elsewhere`).setHeader('retry-after', '120');
      return 307;
    };
    expect(await post(receiver.url, dialerWith())).toMatchObject({
      httpStatus: 307,
      reason: 'ENDPOINT_REFUSED',
      retryAfterMs: 120_000,
    });
    expect(receiver.requests).toHaveLength(1);
  });

  test('cannot hold a sender with an endless body', async () => {
    receiver.answer = (_, response) =>
      new Promise(() => {
        const more = () => response.write(Buffer.alloc(8192), (error) => error || more());
        more();
      });
    expect(await post(receiver.url, dialerWith())).toMatchObject({ httpStatus: 200, reason: '' });
  });

  test('on TLS must have a certificate for its name from a trusted authority', async () => {
    const authority = makeCertificate();
    const { certFile, keyFile } = makeCertificate({ issuer: authority, names: 'DNS:hook.test' });
    const secure = await Receiver.start({
      tls: { cert: readFileSync(certFile), key: readFileSync(keyFile) },
    });
    const hosts = [['hook.test', '127.0.0.1']];
    const trusting = dialerWith({ hosts, extraAuthorities: [readFileSync(authority.certFile, 'utf8')] });
    const named = secure.url.replace('127.0.0.1', 'hook.test');
    const outcomes = [
      await post(named, dialerWith({ hosts })),
      await post(secure.url, trusting),
      await post(named, trusting),
    ];
    secure.stop();
    expect(outcomes.map(({ httpStatus }) => httpStatus)).toEqual([0, 0, 204]);
    expect(secure.requests[0].headers.host).toBe(new URL(named).host);
  });
});

test('three days of nothing but failures disable a webhook, and two that far apart do not', () => {
  const failAt = (hours: number[]) =>
    reasonToDisable(
      hours.reduce(
        (tally, hour) =>
          tallied(tally, { time: 1e12 + hour * 3_600_000, httpStatus: 500, reason: 'R', message: '' }),
        { replays: 0, delivered: 0, givenUp: 0 },
      ),
    )?.reason;
  const hourly = (count: number) => [...Array(count).keys()];
  expect([failAt(hourly(72)), failAt(hourly(73)), failAt([0, 100])]).toEqual([
    undefined,
    'ENDPOINT_DEAD',
    undefined,
  ]);
});

test('after a restore, which brings no position, it is sent what the restore did, and nothing from before the backup', async () => {
  const { uid } = await subscribe();
  await replica.stop();
  await write('a1');
  await notes.forget(uid);
  const metadata = { ...domain.allBackups, uid: randomUUID() };
  await resources.execute(domain.backupKind, domain.allBackups, () => [
    create(pb.BackupStartedSchema, { metadata, backupId: 'b', expireTime: timestampFromMs(0) }),
  ]);
  await write('a2');
  await resources.execute(domain.backupKind, domain.allBackups, () => [
    create(pb.BackupRestoredSchema, { backupId: 'b' }),
  ]);
  await write('a3');
  replica = startReplica();
  await untilAccepted('a2 a3');
});

test('does not hold retention back, and reports what it lost by that', async () => {
  const { uid } = await subscribe();
  refuse('a');
  await write('a1 a2 a3 b1');
  await untilStatus({ retrying: 1, delivered: 1n });
  await eventually(async () => {
    const { heldBy } = await new Retention(log, new LogReader(log, nats)).trim(
      new Date(Date.now() + 1000),
      never,
    );
    expect(heldBy).toBeUndefined();
  });
  refuse('nothing');
  await write('a4');
  await eventually(() => expect(accepted('a')).toEqual(['a4']));
  const [gap, ...others] = await notes.failures(uid);
  expect([gap.lastAttempt.reason, others]).toEqual(['HISTORY_TRIMMED', []]);
  for (const ask of [
    () => replica.attempts.retry({ webhook: hook(), id: gap.id }),
    () => replica.commands.replay({ webhook: hook(), sinceTime: timestampFromMs(0) }),
  ])
    expect((await refusalOf(ask())).reason).toBe('HISTORY_TRIMMED');
  await replica.attempts.dismiss({ webhook: hook(), id: gap.id });
  expect(await notes.failures(uid)).toEqual([]);
});
