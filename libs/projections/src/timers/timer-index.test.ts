import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { identityOf, timerKind, timers } from '#domain';
import { EventLog, LogReader, Resources } from '#event-store';
import { Background, Nats } from '#messaging';
import { TimerCreatedSchema, TimerReservedSchema } from '#protocol';
import { startServers, type TestServers } from '#test-harness';
import { catalogProjection } from '../catalog/catalog-projection.js';
import { Database } from '../database.js';
import { ProjectionAccess } from '../projection-access.js';
import { TimerIndex } from './timer-index.js';

let servers: TestServers<'nats' | 'postgres'>;
let nats: Nats;
let database: Database;
const background = new Background();

beforeAll(async () => {
  servers = await startServers(['nats', 'postgres']);
  nats = await Nats.connect(servers.nats);
  database = new Database(servers.postgres);
});
afterAll(async () => {
  await background.onModuleDestroy();
  await database?.onApplicationShutdown();
  await nats?.connection.close();
  await servers?.stop();
});

it("leaves places for others' timers, behind a backlog whose attempts never end", async () => {
  const log = await EventLog.open(nats);
  const access = new ProjectionAccess(database, log, new LogReader(log, nats), background);
  access.keepCurrent(catalogProjection);
  const [index, resources, nowMs] = [new TimerIndex(access), new Resources(log), Date.now()];
  const add = (atespace: string, name: string, inMs: number) =>
    resources.execute(timerKind, { atespace, name }, () => [
      create(TimerReservedSchema, {
        timer: { metadata: { atespace, name, uid: name } },
        nextTime: timestampFromMs(nowMs + inMs),
      }),
      create(TimerCreatedSchema),
    ]);
  await Promise.all(Array.from({ length: 300 }, (_, number) => add('greedy', `t${number}`, -60_000)));
  await add('modest', 'due', -1);
  await add('modest', 'later', 5000);

  const started: Record<string, number> = {};
  const clock = { nowMs, nextOccurrence: () => timestampFromMs(0) };
  for (let found = await index.dueAt(nowMs); found.due.length > 0; found = await index.dueAt(nowMs)) {
    for (const timer of found.due.map(identityOf)) {
      await resources.change(timerKind, timer, (current) => timers.startAttempt(current, clock));
      started[timer.atespace] = (started[timer.atespace] ?? 0) + 1;
    }
  }
  expect(started).toEqual({ greedy: 128, modest: 1 });
  expect((await index.dueAt(nowMs)).nextMs).toBe(nowMs + 5000);
});
