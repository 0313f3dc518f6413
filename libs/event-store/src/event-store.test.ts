import { create, fromJsonString, toJson } from '@bufbuild/protobuf';
import {
  atespaceKind,
  atespaces,
  globalRef,
  present,
  stackKind,
  stacks,
  templateKind,
  templates,
  timerKind,
  timers,
} from '#domain';
import { Background, Nats, withCallContext } from '#messaging';
import {
  AtespaceReopenedSchema,
  CommitSchema,
  StackCreatedSchema,
  StackReservedSchema,
  TemplateReservedSchema,
  TemplateSettingsSchema,
  TimerReservedSchema,
} from '#protocol';
import { eventually, refusalOf, startServers, type TestServers } from '#test-harness';
import {
  decodeCommit,
  EventLog,
  LogReader,
  Reactions,
  Reservations,
  Resources,
  sharedCommit,
  subjectOf,
} from './index.js';
import { JetStreamApi } from './jetstream-api.js';

let servers: TestServers<'nats'>;
let nats: Nats;
let log: EventLog;
let resources: Resources;

beforeAll(async () => {
  servers = await startServers(['nats']);
  nats = await Nats.connect(servers.nats);
  log = await EventLog.open(nats);
  resources = new Resources(log);
});
afterAll(async () => {
  await nats?.connection.close();
  await servers?.stop();
});

const createAtespace = (name: string) =>
  resources.execute(atespaceKind, globalRef(name), (current) =>
    atespaces.createAtespace(current, { ...globalRef(name), uid: name }),
  );
const touch = (name: string) =>
  resources.change(atespaceKind, globalRef(name), () => [create(AtespaceReopenedSchema)]);

it('stores a command as one readable message that is a torpor.v1.Commit', async () => {
  await withCallContext({ principal: 'root' }, () => createAtespace('plain'));
  const entry = await log.last('torpor.events.atespace._.plain');
  const stored = Buffer.from(entry?.data ?? []).toString();
  expect(toJson(CommitSchema, fromJsonString(CommitSchema, stored))).toEqual(JSON.parse(stored));
  expect(JSON.parse(stored)).toMatchObject({
    schemaVersion: 1,
    principal: 'root',
    uid: 'plain',
    events: [{ type: 'AtespaceCreated', data: { metadata: { name: 'plain' } } }],
    state: { metadata: { version: '1' } },
  });
});

it('loses no write among simultaneous writers', async () => {
  await createAtespace('busy');
  await Promise.all(Array.from({ length: 15 }, () => touch('busy')));
  expect((await resources.get(atespaceKind, globalRef('busy'))).metadata?.version).toBe(16n);
});

it('answers a create with what it created, though another replica confirmed that and it has changed since', async () => {
  await createAtespace('parent');
  const metadata = { atespace: 'parent', name: 'child', uid: 'child' };
  let confirmed: unknown;
  const createTemplate = new Reservations(resources, { add() {} }).creatorOf({
    kind: templateKind,
    settle: templates.settle,
    async refusalOfOtherParents() {
      confirmed = await resources.changeIfPresent(templateKind, metadata, (state) =>
        templates.settle(state, undefined),
      );
      await resources.change(templateKind, metadata, (state) =>
        templates.applySettings(state, create(TemplateSettingsSchema, { metadata, port: 81 })),
      );
      return undefined;
    },
  });
  const answer = await createTemplate(metadata, () => [
    create(TemplateReservedSchema, { template: { metadata } }),
  ]);
  expect(answer).toEqual(confirmed);
  expect((await resources.get(templateKind, metadata)).metadata?.version).toBe(2n);
});

it('undoes what is made for a stack whose deletion has begun, or is over', async () => {
  await createAtespace('team');
  const stack = { atespace: 'team', name: 'team', uid: 'team' };
  const revision = { number: 1, spec: {} };
  await resources.execute(stackKind, stack, () => [
    create(StackReservedSchema, { metadata: stack, revision, mandate: {} }),
    create(StackCreatedSchema),
  ]);
  const creator = new Reservations(resources, { add() {} }).creatorOf({
    kind: timerKind,
    settle: timers.settle,
  });
  const createTimer = (name: string) => {
    const metadata = { atespace: 'team', name, uid: name };
    return creator(metadata, () => [create(TimerReservedSchema, { timer: { metadata }, stack })]);
  };
  expect(await createTimer('early')).toMatchObject({ pending: false });
  for (const decide of [(now) => stacks.startDeletion(now, []), stacks.discard]) {
    await resources.change(stackKind, stack, decide);
    expect((await refusalOf(createTimer('late'))).reason).toBe('STACK_DELETING');
    expect(await resources.find(timerKind, { atespace: 'team', name: 'late' })).toBeUndefined();
  }
});

it.each(
  [
    ['is stored once', async () => {}, 2n],
    ['is known for its own behind a later write', () => touch('unanswered-1'), 3n],
  ].map((row, index) => [...row, `unanswered-${index}`] as [string, () => Promise<unknown>, bigint, string]),
)('an append whose answer is lost %s', async (_outcome, meanwhile, version, name) => {
  await createAtespace(name);
  const api = JetStreamApi.of(nats.connection);
  const request = api.request.bind(api);
  jest.spyOn(api, 'request').mockImplementationOnce(async (...call) => {
    expect(call[0]).toBe(subjectOf(atespaceKind, globalRef(name)));
    await request(...call);
    await meanwhile();
    throw new Error('TIMEOUT');
  });
  expect((await touch(name)).after?.metadata?.version).toBe(2n);
  expect((await resources.get(atespaceKind, globalRef(name))).metadata?.version).toBe(version);
});

it('decides by the log, and not by what it saw before another process wrote', async () => {
  const ref = globalRef('moved');
  const elsewhere = () =>
    new Resources(log).change(atespaceKind, ref, () => [create(AtespaceReopenedSchema)]);
  const onlyAt = (version: bigint, otherwise: () => never[]) =>
    resources.change(atespaceKind, ref, ({ metadata }) =>
      metadata?.version === version ? [create(AtespaceReopenedSchema)] : otherwise(),
    );
  await createAtespace('moved');
  await elsewhere();
  expect((await onlyAt(1n, () => [])).events).toEqual([]);
  await elsewhere();
  expect((await onlyAt(3n, () => [])).after?.metadata?.version).toBe(4n);
  await elsewhere();
  const refuse = () => {
    throw new Error('Refused.');
  };
  expect((await onlyAt(5n, refuse)).after?.metadata?.version).toBe(6n);
});

it('shares what a message decodes to, but not with another that begins alike', async () => {
  await createAtespace('shared');
  const entry = present(await log.last(subjectOf(atespaceKind, globalRef('shared'))));
  expect(sharedCommit(atespaceKind, entry).state).toBe(sharedCommit(atespaceKind, { ...entry }).state);
  expect(sharedCommit(atespaceKind, entry)).toEqual(decodeCommit(atespaceKind, entry));
  const data = Buffer.from(Buffer.from(entry.data).toString().replace('"system"', '"others"'));
  expect(sharedCommit(atespaceKind, { ...entry, data }).principal).toBe('others');
});

it('keeps its identity when it is opened again', async () => {
  expect((await EventLog.open(nats)).id).toBe(log.id);
});

it('refuses a name that would be a wildcard', async () => {
  expect(await refusalOf(resources.find(atespaceKind, globalRef('*')))).toMatchObject({
    code: 'INVALID_ARGUMENT',
  });
});

it('reads in order and without a gap, across batches', async () => {
  await createAtespace('long');
  for (let count = 0; count < 600; count++) await touch('long');
  const last = await log.lastSequence();
  const sequences = [];
  for await (const batch of new LogReader(log, nats).batches({ after: 2 }, new AbortController().signal)) {
    sequences.push(...batch.map(({ sequence }) => sequence));
    if (sequences.at(-1) === last) break;
  }
  expect(sequences).toEqual(Array.from({ length: last - 2 }, (_, index) => index + 3));
});

it('delivers a commit again until its reaction succeeds, also after NATS restarts', async () => {
  const background = new Background();
  const runs: string[] = [];
  new Reactions(log, background).add({
    name: 'test',
    kind: atespaceKind,
    when: ({ ref }) => ref.name.startsWith('react'),
    run: async ({ ref }) => {
      if (runs.push(ref.name) < 3) throw new Error('Not yet.');
    },
  });
  await createAtespace('react-1');
  await eventually(() => expect(runs).toEqual(['react-1', 'react-1', 'react-1']));
  await servers.restart('nats');
  await eventually(() => log.lastSequence());
  await createAtespace('react-2');
  await eventually(() => expect(runs).toContain('react-2'));
  await background.onModuleDestroy();
});

it('refuses a message of a newer version, and leaves it as it is', async () => {
  const subject = subjectOf(atespaceKind, globalRef('future'));
  const { seq } = await log.client.publish(subject, JSON.stringify({ schemaVersion: 2 }));
  expect(await refusalOf(createAtespace('future'))).toMatchObject({
    message: expect.stringContaining('newer Torpor'),
  });
  expect((await log.last(subject))?.sequence).toBe(seq);
});
