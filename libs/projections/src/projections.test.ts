import { create } from '@bufbuild/protobuf';
import {
  actorKind,
  allKinds,
  atespaceKind,
  atespaces,
  blobHold,
  globalRef,
  pointKind,
  refOf,
  type WorkerEvent,
  workerKind,
  workers,
} from '#domain';
import { decodeCommit, EventLog, LogReader, parseSubject, Resources, streamName } from '#event-store';
import { Background, Nats } from '#messaging';
import {
  ActorReservedSchema,
  JoinRequestSchema,
  PointDeletedSchema,
  PointReservedSchema,
  type WorkerRecord,
} from '#protocol';
import {
  collect,
  eventually,
  never,
  recordedLogs,
  refusalOf,
  startServers,
  type TestServers,
} from '#test-harness';
import { catalogProjection } from './catalog/catalog-projection.js';
import { Database } from './database.js';
import { holdsProjection } from './holds/holds-projection.js';
import { allListings, atespaceListing, Catalog, Holds, Replays, tagListing, Usage } from './index.js';
import { ProjectionAccess } from './projection-access.js';

let servers: TestServers<'nats' | 'postgres'>;
let nats: Nats;
let log: EventLog;
let database: Database;
let background: Background;
let catalog: Catalog;
let holds: Holds;
let replays: Replays;
let usage: Usage;

beforeAll(async () => {
  servers = await startServers(['nats', 'postgres']);
  nats = await Nats.connect(servers.nats);
  database = new Database(servers.postgres);
});
beforeEach(async () => {
  await log?.manager.streams.delete(streamName);
  log = await EventLog.open(nats);
  background = new Background();
  const reader = new LogReader(log, nats);
  const access = new ProjectionAccess(database, log, reader, background);
  [catalog, holds, replays] = [new Catalog(access), new Holds(access), new Replays(database, log, reader)];
  usage = new Usage(access);
});
afterEach(() => background.onModuleDestroy());
afterAll(async () => {
  await database?.onApplicationShutdown();
  await nats?.connection.close();
  await servers?.stop();
});

const sql = (text: string) => database.orm.em.fork().execute(text);
const add = (name: string) =>
  new Resources(log).execute(atespaceKind, globalRef(name), (state) =>
    atespaces.createAtespace(state, { ...globalRef(name), uid: name }),
  );
const names = async () =>
  (await catalog.page(atespaceListing, { limit: 100 })).records.map(({ metadata }) => metadata?.name);

it.each(recordedLogs())('projects the recorded log $file', async ({ entries }) => {
  for (const { subject, data } of entries) await log.client.publish(subject, data);
  catalog.onApplicationBootstrap();
  holds.onApplicationBootstrap();
  const latest = [...new Map(entries.map((entry) => [entry.subject, entry])).values()];
  const statesOf = (kind: (typeof allKinds)[number]) =>
    latest
      .filter(({ subject }) => parseSubject(subject).kind === kind.name)
      .flatMap((entry) => decodeCommit(kind, entry).state ?? []);

  for (const listing of allListings) {
    const { records } = await catalog.page(listing, { limit: 100 });
    expect(new Set(records)).toEqual(new Set(statesOf(listing.kind).filter(({ pending }) => !pending)));
  }
  const held = allKinds.flatMap((kind) => statesOf(kind).flatMap((state) => kind.holds?.(state) ?? []));
  expect(held).not.toEqual([]);
  expect(await holds.heldUnder('')).toEqual(new Set(held));
  for (const projection of [catalogProjection, holdsProjection])
    expect((await collect(replays.replay(projection, never))).at(-1)?.correctedRows).toBe(0);
});

it('goes on after a key, whether the list is of one atespace or of several', async () => {
  for (const { subject, data } of recordedLogs()[0].entries) await log.client.publish(subject, data);
  catalog.onApplicationBootstrap();
  const listed = async (query) =>
    (await catalog.page(tagListing, { ...query, limit: 100 })).records.map(({ metadata }) => refOf(metadata));
  const all = await listed({});
  const [first] = all;
  const { atespace } = first;
  const own = all.filter((ref) => ref.atespace === atespace);
  for (const query of [{ atespace }, { within: [atespace] }, { within: [atespace, 'none'] }]) {
    expect(await listed({ ...query, after: { atespace, name: '' } })).toEqual(own);
    expect(await listed({ ...query, after: first })).toEqual(own.slice(1));
    expect(await listed({ ...query, after: { atespace: 'a', name: 'zzz' } })).toEqual(own);
  }
  expect(await listed({ after: first })).toEqual(all.slice(1));
});

it('keeps what several hold alike until the last of them lets go', async () => {
  holds.onApplicationBootstrap();
  const digest = `sha256:${'a'.repeat(64)}`;
  const key = blobHold(digest);
  const change = (name: string, decide: (state?: WorkerRecord) => WorkerEvent[]) =>
    new Resources(log).execute(workerKind, globalRef(name), decide);
  for (const name of ['a', 'b']) {
    const { worker, capacity, lease } = create(JoinRequestSchema, {
      worker: { metadata: { name } },
      capacity: {},
      lease: { id: name },
    });
    await change(name, (state) =>
      workers.join(state, { worker, capacity, lease, uid: name, runtimes: [digest] }),
    );
  }
  const heldNow = () => holds.heldAmong([key, `${key}x`, key.slice(0, -1)]);
  expect(await heldNow()).toEqual(new Set([key]));
  await change('a', (state) => workers.deleteWorker(state));
  expect(await heldNow()).toEqual(new Set([key]));
  await change('b', (state) => workers.deleteWorker(state));
  expect(await heldNow()).toEqual(new Set());
});

it('names the point that keeps an image which its actor has left', async () => {
  catalog.onApplicationBootstrap();
  holds.onApplicationBootstrap();
  const resources = new Resources(log);
  const [former, latest] = ['a', 'b'].map((digit) => `app@sha256:${digit.repeat(64)}`);
  const templateOf = (image: string) => ({ metadata: { name: 'app', uid: image }, containers: [{ image }] });
  const actor = { atespace: 'shop', name: 'alice', uid: 'alice' };
  const point = { atespace: 'shop', name: 'alice-3', uid: 'point' };
  await resources.execute(actorKind, actor, () => [
    create(ActorReservedSchema, { actor: { metadata: actor }, template: templateOf(latest) }),
  ]);
  await resources.execute(pointKind, point, () => [
    create(PointReservedSchema, {
      metadata: point,
      actorUid: actor.uid,
      point: { id: '3' },
      content: { template: templateOf(former) },
    }),
  ]);

  expect(await usage.holderOf('shop', blobHold(latest))).toBe('actor "shop/alice"');
  expect(await usage.holderOf('shop', blobHold(former))).toBe('point 3 of the actor "shop/alice"');
  expect(await usage.holderOf('other', blobHold(former))).toBeUndefined();
  await resources.execute(pointKind, point, () => [create(PointDeletedSchema)]);
  expect(await usage.holderOf('shop', blobHold(former))).toBeUndefined();
});

it('replays beside the rows in use, and corrects them in one step', async () => {
  catalog.onApplicationBootstrap();
  for (const name of ['a', 'b', 'c']) await add(name);
  await names();
  await sql(
    "update atespace set pending = true where name = 'a'; update atespace set name = 'z' where name = 'b'",
  );

  const abandoned = replays.replay(catalogProjection, never);
  await abandoned.next();
  expect(await refusalOf(replays.replay(catalogProjection, never).next())).toMatchObject({
    reason: 'REPLAY_UNDER_WAY',
  });
  await abandoned.return(undefined);

  const replay = replays.replay(catalogProjection, never);
  for (const _ of ['begun', 'read']) await replay.next();
  await add('d');
  expect(await names()).toEqual(['c', 'd', 'b']);
  expect((await collect(replay)).at(-1)?.correctedRows).toBe(3);
  await add('e');
  expect(await names()).toEqual(['a', 'b', 'c', 'd', 'e']);
});

it('takes over from a writer that froze in the middle of a transaction', async () => {
  await database.withSession((session) => database.migrate(session));
  await add('a');
  let thaw = () => {};
  const frozen = new Promise<void>((resolve) => {
    thaw = resolve;
  });
  const writer = database.withSession(async (session) => {
    await session.query("select pg_advisory_lock(hashtext('torpor.projection.catalog'))");
    await database.orm.em.fork().transactional(async (em) => {
      await em.execute('lock table checkpoint');
      catalog.onApplicationBootstrap();
      await frozen;
      await em.execute('delete from atespace');
    });
  });
  await eventually(async () => expect(await names()).toEqual(['a']));
  thaw();
  await expect(writer).rejects.toThrow();
  expect(await names()).toEqual(['a']);
});

it('refuses a schema that is newer than the program, and leaves it as it is', async () => {
  catalog.onApplicationBootstrap();
  await add('a');
  await names();
  await sql("insert into mikro_orm_migrations (name) values ('9999-future')");
  await add('b');
  const migration = database.withSession((session) => database.migrate(session));
  for (const refusal of [
    names(),
    migration,
    database.checkHealth(),
    replays.replay(catalogProjection, never).next(),
  ].map(refusalOf))
    expect(await refusal).toMatchObject({
      reason: 'SCHEMA_TOO_NEW',
      message: expect.stringContaining('9999-future'),
    });
  expect(await sql('select name from atespace')).toEqual([{ name: 'a' }]);
  await sql("delete from mikro_orm_migrations where name = '9999-future'");
  expect(await names()).toEqual(['a', 'b']);
});
