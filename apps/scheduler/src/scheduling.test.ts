import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { create } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { actorKind, type Kind, type ResourceRecord, workerKind } from '#domain';
import { type EventLog, encodeCommit, type LogEntry, subjectOf } from '#event-store';
import * as pb from '#protocol';
import { eventually, startServers, type TestServers } from '#test-harness';
import type { CacheFeed } from './cache-feed.js';
import type { Evictor, Shortage } from './evictor.js';
import { Gangs } from './gangs/gangs.js';
import { Holds } from './gangs/holds.js';
import { WaitingRoom } from './waiting-room.js';
import { WorkerCache } from './worker-cache.js';

let servers: TestServers<'redis'>;
const caches: WorkerCache[] = [];

beforeAll(async () => {
  servers = await startServers(['redis']);
  process.env.TORPOR_REDIS_URL = servers.redis;
});
afterAll(async () => {
  for (const cache of caches) cache.onApplicationShutdown();
  await servers.stop();
});

const limitOf = (quantity?: string) => (quantity ? { limits: [{ name: 'memory', quantity }] } : undefined);

/** Schedulers that share one Redis and the worker "w". The test plays the log and the workers. Each name begins with its atespace. */
async function setUp(slots: number) {
  const log = { id: randomUUID() } as unknown as EventLog;
  const entries: LogEntry[] = [];
  const cache = new WorkerCache(log);
  caches.push(cache);
  const identityOf = (name: string) => ({ atespace: name.slice(0, 1), name, uid: name });
  const append = async (kind: Kind, state: ResourceRecord) => {
    const { metadata = identityOf('') } = state;
    const content = { commandId: '', principal: '', traceparent: '', events: [], released: [] };
    const data = encodeCommit(kind, { ...content, time: timestampNow(), uid: metadata.uid, state });
    entries.push({ sequence: entries.length + 1, subject: subjectOf(kind, metadata), data });
    await cache.apply(entries.slice(-1), entries.length - 1);
  };
  const record = (name: string, placement?: object, more = {}) =>
    append(
      actorKind,
      create(pb.ActorRecordSchema, { metadata: identityOf(name), epoch: 1, placement, ...more }),
    );
  const addWorker = (name: string, actors: number, memory?: string) =>
    append(
      workerKind,
      create(pb.WorkerRecordSchema, {
        metadata: { name, uid: name },
        spec: { sandboxClass: 'gvisor' },
        state: pb.WorkerState.ACTIVE,
        capacity: { actors, resources: limitOf(memory) },
        lease: { id: 'lease' },
      }),
    );
  await addWorker('w', slots);

  const hosted = new Map<string, { worker: string; idle: boolean }>();
  const begin = (name: string, { worker = 'w', idle = false, memory = '' } = {}) => {
    hosted.set(name, { worker, idle });
    const placement = { epoch: 1, assignment: { worker: { name: worker } } };
    return record(name, placement, { template: { resources: limitOf(memory) } });
  };
  const end = (name: string) => {
    hosted.delete(name);
    return record(name);
  };
  const evictions = { hopeful: true, asked: [] as Shortage[], victims: [] as string[] };
  const feed = {
    leastCheckpoint: 1,
    catchUp: async () => entries.length,
    catchUpForClaim: async () => {},
    nextChange: () => nextTurn(),
  } as unknown as CacheFeed;
  const evictor = {
    beginRound() {},
    async makeRoom(shortage: Shortage) {
      evictions.asked.push(shortage);
      return evictions.hopeful;
    },
    async ask(worker: string) {
      const here = [...hosted].filter(([, each]) => each.worker === worker);
      const idle = here.filter(([name, each]) => each.idle && !evictions.victims.includes(name));
      return {
        candidates: idle.map(([name], index) => ({ actor: identityOf(name), worker, idleMs: 9000 - index })),
        tenancies: here.map(([name, each]) => ({
          atespace: name[0],
          hosted: 1,
          staying: Number(!each.idle),
        })),
      };
    },
    async sendToSleep({ actor }) {
      evictions.victims.push(actor.name);
      await eventually(() => expect(hosted.has(actor.name)).toBe(false));
    },
  } as unknown as Evictor;
  const ownCache = () => caches[caches.push(new WorkerCache(log)) - 1];
  const requestOf = (name: string, { needs = {}, ...more }: Record<string, unknown> = {}) =>
    create(pb.PlaceRequestSchema, {
      ...{ actor: identityOf(name), epoch: 1, inStack: true },
      requirements: { sandboxClass: 'gvisor', ...(needs as object) },
      ...more,
    });

  function replica() {
    const room = new WaitingRoom(ownCache(), feed, evictor);
    return (name: string, runningLimit?: number, more = {}) =>
      room.place(requestOf(name, { runningLimit, ...more })).then(
        () => 'placed',
        (error) => error.reason,
      );
  }
  /** Each role is its members' names, or those with its minimum and what they need. */
  function reserve(
    roles: (string | { names: string; minimum?: number; needs?: object })[],
    runningLimit?: number,
  ) {
    const demands = roles.map((role, index) => {
      const { names, minimum, needs } = typeof role === 'string' ? { names: role } : role;
      const members = names.split(' ').map((name) => requestOf(name, { needs }));
      return { description: `role ${index}`, minimum: minimum ?? members.length, members };
    });
    const gang = create(pb.ReserveRoomRequestSchema, {
      stack: { ...demands[0].members[0].actor, $typeName: undefined },
      roles: demands,
      runningLimit,
    });
    return new Gangs(new Holds(ownCache()), feed, evictor).reserve(gang).then(
      (uids) => uids.sort().join(' '),
      ({ reason, message }) => ({ reason, message }),
    );
  }
  return {
    ...{ cache, evictions, replica, reserve, addWorker, begin, end },
    holds: new Holds(cache),
    claimed: async () =>
      ((await cache.inspect("return redis.call('HKEYS', KEYS[1])", ['claims'], [])) as string[])
        .sort()
        .join(' '),
    rebuild: () => cache.clear().then(() => cache.apply(entries, 0)),
    untilAsked: (shortage: object) =>
      eventually(() => expect(evictions.asked.at(-1)).toMatchObject(shortage)),
  };
}

it('serves atespaces in turn, however many one of them has sent', async () => {
  const { replica, begin, end, untilAsked } = await setUp(1);
  const place = replica();
  await begin('z0');
  const served: string[] = [];
  const wakes = 'x1 x2 x3 x4 x5 y1 y2'.split(' ').map(async (name) => {
    await place(name);
    served.push(name);
    await end(name);
  });
  await untilAsked({ waiters: { length: 7 } });

  await end('z0');
  await Promise.all(wakes);

  expect(served.join(' ')).toBe('x1 y1 x2 y2 x3 x4 x5');
});

it('places exactly as many as the quota allows, among replicas', async () => {
  const { replica, evictions } = await setUp(100);
  evictions.hopeful = false;
  const wakes = [replica(), replica(), replica()].flatMap((place, index) =>
    [1, 2, 3, 4, 5].map((number) => place(`x${index}${number}`, 4)),
  );

  expect((await Promise.all(wakes)).sort()).toEqual([
    ...Array(11).fill('QUOTA_RUNNING_ACTORS'),
    ...Array(4).fill('placed'),
  ]);
});

it('lets others pass an atespace at its quota, for which only its own actors make way', async () => {
  const { replica, begin, end, untilAsked } = await setUp(3);
  const place = replica();
  await begin('x0');
  const waiting = place('x1', 1);
  await untilAsked({ within: 'x', workers: { w: 1 }, waiters: ['x'] });

  expect(await place('y1')).toBe('placed');

  await end('x0');
  expect(await waiting).toBe('placed');
});

it("evicts for no more of an atespace's waiters than its quota would let run", async () => {
  const { replica, begin, evictions, untilAsked } = await setUp(2);
  const place = replica();
  await begin('x0');
  await begin('z0');

  const wakes = [place('y1'), ...[1, 2, 3, 4, 5].map((number) => place(`x${number}`, 3))];

  await untilAsked({ within: undefined, waiters: ['y', 'x', 'x'] });
  evictions.hopeful = false;
  expect(new Set(await Promise.all(wakes))).toEqual(new Set(['NO_ROOM']));
});

it('ranks placements by the log, so that a claim lost with Redis cannot beat the quota', async () => {
  const { replica, begin, cache, rebuild } = await setUp(5);
  const place = replica();
  expect(await place('x1', 1)).toBe('placed');
  await rebuild();
  expect(await place('x2', 1)).toBe('placed');

  for (const name of ['x2', 'x1', 'x2']) await begin(name);

  const ranks = () => Promise.all(['x2', 'x1'].map((uid) => cache.rankOf(uid, 1, 1)));
  expect(await ranks()).toEqual([1, 2]);
  await cache.clear();
  expect(await ranks()).toEqual([undefined, undefined]);
  await rebuild();
  expect(await ranks()).toEqual([1, 2]);
});

describe('a gang', () => {
  const short = (reason: string, words: string) => ({ reason, message: expect.stringContaining(words) });

  it('that does not fit holds nothing, evicts nobody, and says what is short', async () => {
    const { reserve, begin, claimed, evictions } = await setUp(4);
    await begin('z0');
    await begin('z1', { idle: true });
    expect(await reserve(['x0', 'x1 x2 x3'])).toEqual(
      short('NO_ROOM', 'room for 2 of the 3 that role 1 needs'),
    );
    expect(await reserve(['x0', { names: 'x1', needs: { sandboxClass: 'other' } }])).toEqual(
      short('NO_SUITABLE_WORKER', 'suits role 1'),
    );
    expect(await reserve(['x0 x1'], 1)).toEqual(short('QUOTA_RUNNING_ACTORS', '1 beyond its quota'));
    expect([await claimed(), evictions.victims]).toEqual(['z0 z1', []]);
  });

  it('counts a running member, takes no more than its minimum, and does not hope for its own room', async () => {
    const { reserve, begin, claimed } = await setUp(2);
    await begin('x2', { idle: true });
    expect(await reserve(['x0 x1 x2'])).toEqual(short('NO_ROOM', 'No more can come free by itself'));
    expect(await reserve([{ names: 'x0 x1 x2', minimum: 2 }])).toBe('x0 x2');
    expect(await claimed()).toBe('x0 x2');
  });

  it('gets all or nothing among many that compete through several schedulers', async () => {
    const { reserve, claimed } = await setUp(7);
    const outcomes = await Promise.all(
      [...'abcdefgh'].map((each) => reserve([`${each}0`, `${each}1 ${each}2`])),
    );
    const winners = outcomes.filter((outcome) => typeof outcome === 'string');
    expect(winners).toHaveLength(2);
    expect(await claimed()).toBe(winners.join(' '));
  });

  it('keeps its room from others, and its members pass those who wait for it', async () => {
    const { reserve, replica, untilAsked, holds } = await setUp(2);
    const place = replica();
    await reserve(['x0 x1'], 2);
    const waiting = place('x9');
    await untilAsked({ waiters: ['x'] });
    expect(await place('x0', 2)).toBe('placed');

    await holds.release(['x0', 'x1']);
    expect(await waiting).toBe('placed');
  });

  it('books the room of those that it evicts, so that no single wake takes it meanwhile', async () => {
    const { reserve, replica, begin, end, evictions, claimed, untilAsked } = await setUp(3);
    for (const name of ['z0', 'z1', 'z2']) await begin(name, { idle: true });
    const reserved = reserve(['x0 x1']);
    await eventually(() => expect(evictions.victims).toEqual(['z0', 'z1']));
    const early = replica()('x0');
    await end('z0');
    const single = replica()('y0');
    await untilAsked({ waiters: ['y'] });
    evictions.hopeful = false;
    expect(await Promise.race([single, early])).toBe('NO_ROOM');

    await end('z1');
    expect([await reserved, await early, await claimed()]).toEqual(['x0 x1', 'placed', 'x0 x1 z2']);
    expect(evictions.victims).toEqual(['z0', 'z1']);
  });

  it('does not count on the same evictions as another', async () => {
    const { reserve, begin, end, evictions, claimed } = await setUp(3);
    for (const name of ['z0', 'z1', 'z2']) await begin(name, { idle: true });
    const outcomes = Promise.all([reserve(['x0 x1']), reserve(['y0 y1'])]);
    await eventually(() => expect(evictions.victims).toHaveLength(2));
    for (const name of ['z0', 'z1']) await end(name);
    const winners = (await outcomes).filter((outcome) => typeof outcome === 'string');
    expect([await claimed()]).toEqual(winners.map((winner) => `${winner} z2`));
  });

  it("evicts its own atespace's actors for its quota, and only those that free memory for memory", async () => {
    const { reserve, addWorker, begin, end, evictions } = await setUp(9);
    await addWorker('big', 9, '2Gi');
    await begin('x9', { idle: true });
    await begin('z0', { worker: 'big', idle: true });
    await begin('z1', { worker: 'big', idle: true, memory: '1Gi' });
    const reserved = reserve([{ names: 'x0', needs: { memoryBytes: 2 ** 31 } }], 1);
    await eventually(() => expect(evictions.victims).toEqual(['z1', 'x9']));
    for (const name of ['z1', 'x9']) await end(name);
    expect(await reserved).toBe('x0');
  });

  it('keeps the room of a member that falls asleep before its turn', async () => {
    const { reserve, replica, begin, end, evictions } = await setUp(1);
    evictions.hopeful = false;
    await begin('x0', { idle: true });
    await reserve(['x0']);
    await end('x0');
    const place = replica();
    expect([await place('y0'), await place('x0', undefined, { epoch: 2 })]).toEqual(['NO_ROOM', 'placed']);
  });

  it('keeps it when a member finds no room on the worker that it would rather have', async () => {
    const { reserve, replica, addWorker, begin, evictions, claimed } = await setUp(1);
    evictions.hopeful = false;
    await addWorker('v', 1);
    await begin('z0', { worker: 'v' });
    await reserve(['x0']);
    expect(await replica()('x0', undefined, { needs: { worker: 'v' } })).toBe('NO_ROOM');
    expect(await claimed()).toBe('x0 z0');
  });

  it('loses its room when it is no longer renewed, for good', async () => {
    const { reserve, replica, holds, claimed } = await setUp(2);
    await reserve(['x0 x1']);
    await holds.renew(['x0', 'x1'], 50);
    expect(await replica()('y0')).toBe('placed');
    await holds.renew(['x0', 'x1']);
    expect(await claimed()).toBe('y0');
  });
});
