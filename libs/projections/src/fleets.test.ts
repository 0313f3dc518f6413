import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import {
  type ActorEvent,
  actorKind,
  atespaceKind,
  atespaces,
  expireMeter,
  formatRef,
  globalRef,
  hourMs,
  meterKind,
  readMeter,
  withLabels,
} from '#domain';
import { Bookmark, EventLog, LogReader, Resources, Retention } from '#event-store';
import { Background, Nats } from '#messaging';
import * as pb from '#protocol';
import { collect, never, startServers, type TestServers } from '#test-harness';
import { catalogProjection } from './catalog/catalog-projection.js';
import { Database } from './database.js';
import {
  Accounts,
  actorListing,
  Catalog,
  Meters,
  ProjectedRows,
  Replays,
  Usage,
  wrongColumns,
} from './index.js';
import { ProjectionAccess } from './projection-access.js';

let servers: TestServers<'nats' | 'postgres'>;
let nats: Nats;
let database: Database;
let resources: Resources;
let access: ProjectionAccess;
let catalog: Catalog;
let replays: Replays;
let log: EventLog;
let retention: Retention;
const background = new Background();

beforeAll(async () => {
  servers = await startServers(['nats', 'postgres']);
  nats = await Nats.connect(servers.nats);
  database = new Database(servers.postgres);
  log = await EventLog.open(nats);
  const reader = new LogReader(log, nats);
  access = new ProjectionAccess(database, log, reader, background);
  [resources, catalog, replays] = [
    new Resources(log),
    new Catalog(access),
    new Replays(database, log, reader),
  ];
  retention = new Retention(log, reader);
  catalog.onApplicationBootstrap();
});
afterAll(async () => {
  await background.onModuleDestroy();
  await database?.onApplicationShutdown();
  await nats?.connection.close();
  await servers?.stop();
});

const correctedByReplay = async () =>
  (await collect(replays.replay(catalogProjection, never))).at(-1)?.correctedRows;

describe('a search', () => {
  async function add(written: string, template: string, labels: Record<string, string>, worker?: string) {
    const [atespace, name] = written.split('/');
    const reserved = create(pb.ActorReservedSchema, {
      actor: { metadata: { atespace, name, uid: written } },
      template: { metadata: { atespace: 'shop', name: template, uid: template }, snapshotConfig: {} },
    });
    const placement = { epoch: 1, assignment: { worker: { name: worker } } };
    const events: ActorEvent[] = [
      ...withLabels([reserved], labels),
      create(pb.ActorCreatedSchema),
      ...(worker ? [create(pb.ActorResumeStartedSchema, { placement }), create(pb.ActorResumedSchema)] : []),
    ];
    await resources.execute(actorKind, { atespace, name }, (current) => (current ? [] : events));
  }

  beforeAll(async () => {
    await add('shop/al', 'v1', { tier: 'free' });
    await add('shop/alice', 'v1', { tier: 'gold', 'example.com/Zone': 'eu' }, 'w1');
    await add('shop/bob', 'v2', {}, 'w2');
    await add('zoo/al-ice', 'v1', { tier: '', NULL: 'NULL' });
  });

  const search = async (filter: object, query = {}) =>
    (await catalog.searchActors(create(pb.ActorFilterSchema, filter), { limit: 10, ...query })).records;
  const names = async (filter: object, query = {}) =>
    (await search(filter, query)).map(({ metadata }) => metadata?.name).join(' ');

  it.each([
    [{}, 'al alice bob al-ice'],
    [{ labelSelector: 'tier=free' }, 'al'],
    [{ labelSelector: 'tier=' }, 'al-ice'],
    [{ labelSelector: 'NULL' }, 'al-ice'],
    [{ labelSelector: 'tier!=free' }, 'alice bob al-ice'],
    [{ labelSelector: '!tier' }, 'bob'],
    [{ labelSelector: 'tier in (free,gold), !example.com/Zone' }, 'al'],
    [{ labelSelector: 'tier, tier notin (free,gold)' }, 'al-ice'],
    [{ namePrefix: 'al' }, 'al alice al-ice'],
    [{ nameContains: 'ice' }, 'alice al-ice'],
    [{ states: [pb.ActorState.RUNNING, pb.ActorState.CRASHED] }, 'alice bob'],
    [{ states: [pb.ActorState.SUSPENDED], namePrefix: 'al-' }, 'al-ice'],
    [{ template: { atespace: 'shop', name: 'v2' } }, 'bob'],
    [{ worker: 'w1' }, 'alice'],
    ...['%', '_l', "' or ''='", '?', '\\'].flatMap((text) => [
      [{ nameContains: text }, ''],
      [{ namePrefix: text }, ''],
    ]),
  ])('by %j finds "%s"', async (filter, expected) => {
    expect(await names(filter)).toBe(expected);
  });

  it('pages and counts within what the caller may see', async () => {
    const filter = create(pb.ActorFilterSchema, { namePrefix: 'al' });
    expect(await names(filter, { after: { atespace: 'shop', name: 'al' }, limit: 1 })).toBe('alice');
    expect(await names(filter, { within: ['zoo'] })).toBe('al-ice');
    expect(await catalog.countActors(filter, {})).toMatchObject({
      total: 3,
      byState: { RUNNING: 1, SUSPENDED: 2 },
    });
    expect(await catalog.countActors(filter, { atespace: 'zoo' })).toMatchObject({ total: 1 });
  });

  it('does not take a sleeper for running on the worker that holds its outbound calls', async () => {
    const scope = pb.SnapshotContentScope.FULL;
    await resources.execute(actorKind, { atespace: 'shop', name: 'bob' }, () => [
      create(pb.ActorSuspendStartedSchema, { operationId: 's' }),
      create(pb.ActorCapturedSchema, {
        capture: { id: 's', scope, worker: 'w2', keepsConnections: true, keepsOutbound: true },
      }),
      create(pb.ActorSuspendedSchema, { snapshot: { id: 's', scope, templateUid: 'v2' } }),
    ]);
    expect([(await catalog.actorsHeldBy('w2')).length, await names({ worker: 'w2' })]).toEqual([1, '']);
  });

  it('has rows that a check and a replay find right', async () => {
    for (const actor of await search({})) {
      const rows = await new ProjectedRows(access).catalogRows(actorListing, [actor.metadata]);
      expect(wrongColumns(actorListing, rows.get(formatRef(actor.metadata)), actor)).toEqual([]);
    }
    expect(await correctedByReplay()).toBe(0);
  });
});

it('counts what each atespace stores, and a snapshot that two actors share once', async () => {
  const clones = [
    ['one', 'a', 's1', 100n],
    ['one', 'b', 's1', 100n],
    ['one', 'c', 's2', 5n],
    ['two', 'a', 's1', 100n],
  ];
  for (const [atespace, name, id, bytes] of clones) {
    const reserved = create(pb.ActorReservedSchema, {
      actor: { metadata: { atespace, name, uid: atespace + name } },
      template: { metadata: { atespace, name } },
      snapshot: { id, bytes },
    });
    await resources.execute(actorKind, { atespace, name }, () => [reserved]);
  }
  const stored = await new Usage(access).storedBytesOfEach(['one', 'two', 'none']);
  expect(Object.fromEntries(stored)).toEqual({ one: 105n, two: 100n });
});

describe('usage', () => {
  const at = (hours: number) => Date.UTC(2030, 0, 1) + hours * hourMs;
  const uidOf = (digit: number) => `${digit}0000000-0000-4000-8000-000000000000`;
  const [gone, shop, zoo] = [
    ['shop', 1],
    ['shop', 2],
    ['zoo', 3],
  ].map(([atespace, digit]) => ({ atespace, atespaceUid: uidOf(digit) }));

  async function read(hours: number, worker: string, lines: object[], id: string = randomUUID()) {
    const reading = {
      id,
      worker,
      time: timestampFromMs(at(hours)),
      lines: lines.map((line) => create(pb.MeterLineSchema, line)),
    };
    await resources.execute(meterKind, globalRef(id), (meter) => readMeter(meter, reading));
    return id;
  }

  const page = (since: number, until: number, query = {}) =>
    new Accounts(catalog, new Meters(access)).page(
      { since: at(since), until: at(until) },
      { within: '*', limit: 10, ...query },
    );
  const ofShop = async (since: number, until: number) =>
    (await page(since, until)).records.find(({ uid }) => uid === shop.atespaceUid);

  beforeAll(async () => {
    for (const { atespace, atespaceUid: uid } of [shop, zoo]) {
      await resources.execute(atespaceKind, globalRef(atespace), (state) =>
        atespaces.createAtespace(state, { ...globalRef(atespace), uid }),
      );
    }
    const id = await read(0, 'w1', [{ ...shop, awakeMs: 1000, cpuMs: 10 }]);
    for (const awakeMs of [3000, 3000, 2000])
      await read(
        0,
        'w1',
        [
          { ...shop, awakeMs, cpuMs: 30 },
          { ...gone, awakeMs: 7 },
        ],
        id,
      );
    await read(0, 'w2', [{ ...shop, awakeMs: 500, cpuMs: 5 }]);
    await read(1, 'w1', [{ ...shop, awakeMs: 100, cpuMs: 1 }]);
    for (const [hours, storedBytes] of [
      [-100, 10n],
      [0.5, 100n],
      [0.5, 100n],
      [0.75, 100n],
      [3, 0n],
    ])
      await read(hours, '', [{ ...shop, storedBytes }]);
  });

  it('counts a reading once, however often or late it comes, and each hour in one period', async () => {
    expect(await ofShop(0, 1)).toMatchObject({
      awakeMs: 3500,
      cpuMs: 35,
      storedByteHours: 55,
      storedBytes: 100,
    });
    expect(await ofShop(1, 2)).toMatchObject({
      awakeMs: 100,
      cpuMs: 1,
      storedByteHours: 100,
      storedBytes: 100,
    });
    expect(await ofShop(0, 9)).toMatchObject({
      awakeMs: 3600,
      cpuMs: 36,
      storedByteHours: 255,
      storedBytes: 0,
    });
    expect(await ofShop(-2, 0)).toMatchObject({ awakeMs: 0, storedByteHours: 20, storedBytes: 10 });
  });

  it('keeps a deleted atespace apart from the next of its name, on any page', async () => {
    const seen = [];
    for (let next = { more: true, records: [] }; next.more; seen.push(...next.records))
      next = await page(0, 1, { limit: 1, after: seen.at(-1) });
    expect(seen.map(({ name, deleted, awakeMs }) => [name, deleted, awakeMs])).toEqual([
      ['shop', true, 7],
      ['shop', false, 3500],
      ['zoo', false, 0],
    ]);
    expect((await page(0, 1, { within: ['zoo'] })).records).toMatchObject([{ name: 'zoo' }]);
  });

  it('forgets a meter that has expired', async () => {
    const id = await read(20, 'w1', [{ ...shop, awakeMs: 5 }]);
    expect(await ofShop(20, 21)).toMatchObject({ awakeMs: 5 });
    await resources.change(meterKind, globalRef(id), expireMeter);
    expect(await ofShop(20, 21)).toMatchObject({ awakeMs: 0 });
  });

  it('is rebuilt the same from a log whose history is gone', async () => {
    const before = await page(0, 9);
    // As its writer does within a few seconds.
    await Bookmark.lasting(log.notes, 'catalog').set(await log.lastSequence());
    expect((await retention.trim(new Date(), never)).removed).toBeGreaterThan(0);
    await database.orm.em.fork().execute('delete from meter_line');
    expect(await correctedByReplay()).toBe(9);
    expect(await page(0, 9)).toEqual(before);
  });
});
