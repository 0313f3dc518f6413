import { create } from '@bufbuild/protobuf';
import { type ActorEvent, actorKind, formatRef, withLabels } from '#domain';
import { EventLog, LogReader, Resources } from '#event-store';
import { Background, Nats } from '#messaging';
import * as pb from '#protocol';
import { collect, never, startServers, type TestServers } from '#test-harness';
import { catalogProjection } from './catalog/catalog-projection.js';
import { Database } from './database.js';
import { actorListing, Catalog, ProjectedRows, Replays, Usage, wrongColumns } from './index.js';
import { ProjectionAccess } from './projection-access.js';

let servers: TestServers<'nats' | 'postgres'>;
let nats: Nats;
let database: Database;
let resources: Resources;
let access: ProjectionAccess;
let catalog: Catalog;
let replays: Replays;
const background = new Background();

beforeAll(async () => {
  servers = await startServers(['nats', 'postgres']);
  nats = await Nats.connect(servers.nats);
  database = new Database(servers.postgres);
  const log = await EventLog.open(nats);
  const reader = new LogReader(log, nats);
  access = new ProjectionAccess(database, log, reader, background);
  [resources, catalog, replays] = [
    new Resources(log),
    new Catalog(access),
    new Replays(database, log, reader),
  ];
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
