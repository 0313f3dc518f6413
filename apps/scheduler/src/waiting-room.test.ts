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

/** Schedulers that share one Redis and one worker. The test plays the log. Each name begins with its atespace. */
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
  const record = (name: string, placement?: object) =>
    append(actorKind, create(pb.ActorRecordSchema, { metadata: identityOf(name), epoch: 1, placement }));
  await append(
    workerKind,
    create(pb.WorkerRecordSchema, {
      metadata: { name: 'w', uid: 'w' },
      spec: { sandboxClass: 'gvisor' },
      state: pb.WorkerState.ACTIVE,
      capacity: { actors: slots },
      lease: { id: 'lease' },
    }),
  );

  const evictions = { hopeful: true, asked: [] as Shortage[] };
  function replica() {
    const own = new WorkerCache(log);
    caches.push(own);
    const feed = {
      leastCheckpoint: 1,
      catchUp: async () => entries.length,
      catchUpForClaim: async () => {},
      nextChange: () => nextTurn(),
    };
    const evictor = {
      beginRound() {},
      async makeRoom(shortage: Shortage) {
        evictions.asked.push(shortage);
        return evictions.hopeful;
      },
    };
    const room = new WaitingRoom(own, feed as unknown as CacheFeed, evictor as unknown as Evictor);
    const requirements = { sandboxClass: 'gvisor' };
    return (name: string, runningLimit?: number) =>
      room
        .place(
          create(pb.PlaceRequestSchema, { actor: identityOf(name), epoch: 1, requirements, runningLimit }),
        )
        .then(
          () => 'placed',
          (error) => error.reason,
        );
  }
  return {
    cache,
    evictions,
    replica,
    begin: (name: string) => record(name, { epoch: 1, assignment: { worker: { name: 'w' } } }),
    end: (name: string) => record(name),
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
