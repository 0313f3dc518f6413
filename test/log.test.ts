import { randomBytes } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Client } from 'pg';
import { atespaceKind, globalRef } from '#domain';
import {
  commitJsonOf,
  EventLog,
  type LogEntry,
  LogReader,
  Reactions,
  Resources,
  Retention,
  readerPrefix,
  streamName,
  subjectOf,
} from '#event-store';
import { Background, Nats } from '#messaging';
import { AtespaceReopenedSchema } from '#protocol';
import { connect } from '#sdk';
import {
  atespace,
  collect,
  eventually,
  Installation,
  never,
  ref,
  refusalOf,
  spawnCli,
  startServers,
  type TestServers,
  wholeLog,
} from '#test-harness';

const site = new Installation();
let servers: TestServers<'postgres'>;
let log: EventLog;

beforeAll(async () => {
  servers = await startServers(['postgres']);
  await site.start({ args: ['--postgres-url', servers.postgres, '--workers', '1', '--slots', '1'] });
  await site.readyTemplate('workbench');
  log = await EventLog.open(await Nats.connect(site.torpor.connection().nats));
});
afterAll(async () => {
  await log?.nats.connection.close();
  await site.stop();
  await servers?.stop();
});

const torpor = (...words: string[]) => site.torpor.cli(...words);
const linesOf = (stdout: string) =>
  stdout
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const addAtespace = (name: string) => site.api.control.createAtespace({ atespace: { metadata: { name } } });
const touch = (name: string) =>
  new Resources(log).change(atespaceKind, globalRef(name), () => [create(AtespaceReopenedSchema)]);
const lastOf = async (name: string) => (await log.last(subjectOf(atespaceKind, globalRef(name)))) as LogEntry;

it('runs an actor whose resume finishes while Postgres is down', async () => {
  await site.createActor('a');
  const worker = Number(site.torpor.connection().pids.worker?.[0]);
  process.kill(worker, 'SIGSTOP');
  const resume = site.api.control.resumeActor({ actor: ref('a') });
  await site.untilState('a', 'RESUMING');
  await servers.restart('postgres', async () => {
    process.kill(worker, 'SIGCONT');
    await resume;
    expect(await site.stateOf('a')).toBe('RUNNING');
    expect(await site.count('a')).toEqual({ memory: 1, file: 1 });
  });
  expect((await site.api.control.listActors({ atespace })).actors).toEqual([await site.getActor('a')]);
});

it('shows the events that match, as a table or as JSON without the state', async () => {
  const [table, json, typo] = await Promise.all([
    torpor('events', 'actors', '-a', atespace, '--type', 'ActorCreated,ActorResumed', '--since', '1h'),
    torpor('events', 'actor', 'test/a', '-o', 'json'),
    torpor('events', 'actor', '--type', 'ActorNapped'),
  ]);
  expect(table.stdout).toMatch(
    /^SEQUENCE +TIME .*\n\d+ +\S+Z +actor +test\/a +ActorCreated +root.*\n.* ActorResumed .*\n$/,
  );
  const events = linesOf(json.stdout);
  expect(events.map(({ type }) => type)).toEqual(await site.eventsOf('a'));
  expect(events.filter((event) => 'state' in event)).toEqual([]);
  expect(typo).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/"ActorNapped" is not.*ActorResumed/),
  });
});

describe.each(['grpc', 'http'] as const)('a stream over %s', (protocol) => {
  const clientWith = (token = site.torpor.connection().token) =>
    connect({ endpoint: site.torpor.connection()[protocol], token });
  const readersOf = async (name: string) =>
    (await collect(log.manager.consumers.list(streamName))).filter(
      ({ config }) => config.name?.startsWith(readerPrefix) && config.filter_subject?.endsWith(name),
    );

  it('fails with a status and a reason', async () => {
    const [client, stranger] = [clientWith(), clientWith('wrong')];
    const calls = [
      stranger.log.readEvents({}),
      client.log.readEvents({ name: '>' }),
      client.log.readEvents({ start: { case: 'afterSequence', value: 10n ** 9n } }),
      client.log.readEvents({ follow: true }, { timeoutMs: 300 }),
    ];
    expect(await Promise.all(calls.map((call) => refusalOf(collect(call))))).toMatchObject([
      { code: 'UNAUTHENTICATED' },
      { code: 'INVALID_ARGUMENT' },
      { reason: 'SEQUENCE_BEYOND_LOG' },
      { code: 'DEADLINE_EXCEEDED' },
    ]);
    for (const each of [client, stranger]) each.close();
  });

  it('waits for a slow caller, and lets go of the log when that cancels', async () => {
    // More than the sockets and one batch hold, even compressed. No reader but this one knows the kind.
    const name = `bulk-${protocol}`;
    const padding = () => ({ type: 'Padding', data: { text: randomBytes(16_000).toString('base64') } });
    const message = () => JSON.stringify({ schemaVersion: 1, time: new Date(), events: [padding()] });
    const stored = await Promise.all(
      Array.from({ length: 8 }, async () => {
        const sequences = [];
        for (let count = 0; count < 140; count++)
          sequences.push(
            (
              await log.client.publish(subjectOf({ name: 'bulk' }, globalRef(name)), message(), {
                timeout: 60_000,
              })
            ).seq,
          );
        return sequences;
      }),
    );
    const client = clientWith();
    const cancel = new AbortController();
    const responses = client.log
      .readEvents({ name, follow: true }, { signal: cancel.signal })
      [Symbol.asyncIterator]();
    for (const _ of ['start', 'first events']) await responses.next();

    const everything = await collect(site.api.log.readEvents({ name }));
    expect(everything.flatMap(({ events }) => events)).toHaveLength(stored.flat().length);
    await eventually(async () =>
      expect((await readersOf(name)).map(({ num_pending }) => num_pending > 0)).toEqual([true]),
    );
    cancel.abort();
    await eventually(async () => expect(await readersOf(name)).toEqual([]), 30_000);
    client.close();
    await addAtespace(`after-${name}`);
    await log.manager.streams.purge(streamName, { filter: subjectOf({ name: 'bulk' }, globalRef(name)) });
  });
});

it('follows across a gateway that is killed, with no gap and no repeat', async () => {
  await addAtespace('followed');
  const follower = spawnCli(['events', 'atespace', 'followed', '-f', '-o', 'json'], {
    TORPOR_DATA: site.torpor.data,
  });
  const seen = () => linesOf(follower.printed.stdout).map(({ sequence }) => Number(sequence));
  try {
    await eventually(() => expect(seen()).toHaveLength(1));
    await touch('followed');
    process.kill(Number(site.torpor.connection().pids['api-gateway']?.[0]), 'SIGKILL');
    await touch('followed');
    await eventually(() => expect(follower.printed.stderr).toContain('Connected again'));
    await touch('followed');
    const written = (await wholeLog(log)).filter(({ subject }) => subject.endsWith('.followed'));
    await eventually(() => expect(seen()).toEqual(written.map(({ sequence }) => sequence)));
  } finally {
    follower.child.kill();
  }
});

it('keeps a message that a consumer gives up, handles the others, and retries or dismisses it', async () => {
  const background = new Background();
  const handled: string[] = [];
  let isMended = false;
  new Reactions(log, background).add({
    name: 'picky',
    kind: atespaceKind,
    when: ({ ref }) => ref.name.startsWith('picky-'),
    run: async ({ ref }) => {
      // What a consumer meets when a resource that it loads was written by a newer version.
      if (!isMended && ref.name !== 'picky-c')
        commitJsonOf({ sequence: 0, subject: 'x', data: Buffer.from('{}') });
      handled.push(ref.name);
    },
  });
  try {
    for (const name of ['picky-a', 'picky-b', 'picky-c']) await addAtespace(name);
    const failed = async () => (await site.api.log.listFailedMessages({})).messages;
    await eventually(async () => expect([(await failed()).length, handled]).toEqual([2, ['picky-c']]));
    const [a, b] = (await failed()).map(({ sequence }) => String(sequence));
    const { nextPageToken } = await site.api.log.listFailedMessages({ pageSize: 1 });
    expect(await site.api.log.listFailedMessages({ pageToken: nextPageToken })).toMatchObject({
      messages: [{ sequence: BigInt(b) }],
      nextPageToken: '',
    });
    await eventually(async () =>
      expect(await (await fetch(`${site.torpor.connection().http}/metrics`)).text()).toMatch(
        /^torpor_log_failed_messages\S* 2$/m,
      ),
    );

    expect(await torpor('failed', 'retry', '--all')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('2 of 2 failed again'),
    });
    expect((await torpor('failed', 'list')).stdout).toMatch(
      /picky +atespace\/picky-a +AtespaceCreated +2 .*Cannot read/,
    );
    isMended = true;
    const settled = await Promise.all([torpor('failed', 'retry', a), torpor('failed', 'dismiss', b)]);
    expect(settled.map(({ stdout }) => stdout)).toEqual([
      `message ${a} of picky handled\n`,
      `message ${b} of picky dismissed\n`,
    ]);
    expect([await failed(), handled]).toEqual([[], ['picky-c', 'picky-a']]);
  } finally {
    await background.onModuleDestroy();
    await log.manager.consumers.delete(streamName, 'picky');
  }
});

it('rebuilds every projection from a trimmed log, and says that history is gone', async () => {
  await site.createActor('b');
  const lists = () => Promise.all([site.api.control.listActors({}), site.api.control.listAtespaces({})]);
  const before = await lists();
  await eventually(async () =>
    expect(
      (await new Retention(log, new LogReader(log, log.nats)).trim(new Date(), never)).heldBy,
    ).toBeUndefined(),
  );
  expect(await site.commitsOf('actor', ref('a'))).toHaveLength(1);
  const postgres = new Client(servers.postgres);
  await postgres.connect();
  await postgres.query("delete from actor where name = 'a'");
  await postgres.end();

  const [replay, old] = await Promise.all([
    torpor('replay'),
    torpor('events', 'actor', 'test/a', '--since', '1d'),
  ]);
  expect(replay.stdout).toMatch(
    /^catalog rebuilt .* 1 row corrected\nholds rebuilt .* 0 rows corrected\nworker-cache rebuilt/,
  );
  expect(old).toMatchObject({ code: 0, stdout: '', stderr: expect.stringContaining('is no longer kept') });
  expect(await lists()).toEqual(before);
  expect(await refusalOf(site.api.control.resumeActor({ actor: ref('b') }))).toMatchObject({
    code: 'RESOURCE_EXHAUSTED',
  });
});

it('verifies the log, and fails on a state that its events do not explain', async () => {
  await touch('followed');
  expect(await torpor('replay', '--verify')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Checked [1-9]/),
  });
  const { subject, data } = await lastOf('followed');
  const { seq } = await log.client.publish(subject, data);
  expect(await torpor('replay', '--verify')).toMatchObject({
    code: 1,
    stdout: `message ${seq} on ${subject}: Its state differs from the fold of the events in: metadata.\n`,
  });
  expect((await lastOf('followed')).sequence).toBe(seq);
});
