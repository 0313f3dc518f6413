import { create } from '@bufbuild/protobuf';
import { AckPolicy } from 'nats';
import { atespaceKind, atespaces, globalRef } from '#domain';
import { Nats } from '#messaging';
import { AtespaceDeletedSchema, AtespaceReopenedSchema } from '#protocol';
import {
  collect,
  eventually,
  never,
  refusalOf,
  startServers,
  type TestServers,
  wholeLog,
} from '#test-harness';
import {
  Bookmark,
  EventLog,
  LogReader,
  Resources,
  Retention,
  readRetentionMs,
  streamName,
  subjectOf,
  Verification,
} from './index.js';

let servers: TestServers<'nats'>;
let nats: Nats;
let log: EventLog;
let reader: LogReader;

beforeAll(async () => {
  servers = await startServers(['nats']);
  nats = await Nats.connect(servers.nats);
});
beforeEach(async () => {
  await log?.manager.streams.delete(streamName);
  log = await EventLog.open(nats);
  reader = new LogReader(log, nats);
});
afterAll(async () => {
  await nats?.connection.close();
  await servers?.stop();
});

/** One message for each word: +a creates the atespace a, ~a changes it, and -a deletes it. */
async function write(history: string) {
  for (const [verb, name] of history.split(' ')) {
    const ref = globalRef(name);
    await new Resources(log).execute(atespaceKind, ref, (state) =>
      verb === '+'
        ? atespaces.createAtespace(state, { ...ref, uid: crypto.randomUUID() })
        : [verb === '~' ? create(AtespaceReopenedSchema) : create(AtespaceDeletedSchema)],
    );
  }
}
const trim = (before = new Date(Date.now() + 1000)) => new Retention(log, reader).trim(before, never);
const kept = async () => (await wholeLog(log)).map(({ sequence }) => sequence);

async function mismatches() {
  const verification = new Verification();
  const horizon = await log.horizon();
  return (await wholeLog(log)).flatMap((entry) => verification.check(entry, horizon?.sequence) ?? []);
}

it('keeps the state of each resource at the horizon, and nothing of one that ended before it', async () => {
  await write('+a ~a +b -b +c -c +c ~a ~a');
  expect(await trim()).toEqual({ removed: 6 });
  expect(await kept()).toEqual([7, 8, 9]);
  await write('+b ~c');
  expect(await mismatches()).toEqual([]);
});

it('keeps all that is young enough, and the last message of the log', async () => {
  await write('+a ~a ~a');
  const written = Date.now();
  const cutoff = await eventually(() => {
    expect(Date.now()).toBeGreaterThan(written);
    return new Date();
  });
  await write('~a -a');
  await trim(cutoff);
  expect(await kept()).toEqual([3, 4, 5]);
  await trim();
  expect(await kept()).toEqual([4, 5]);
});

it('waits for a lagging consumer, but not for one that has nothing to do', async () => {
  await write('+a ~a ~a ~a ~a');
  const durable = (name: string, of: string) =>
    log.manager.consumers.add(streamName, {
      durable_name: name,
      ack_policy: AckPolicy.Explicit,
      filter_subject: subjectOf(atespaceKind, globalRef(of)),
    });
  await durable('idle', 'z');
  const slow = log.client.consumers.getPullConsumerFor(await durable('slow', 'a'));
  for (const _ of [1, 2]) await (await slow.next())?.ackAck();
  await eventually(async () => expect((await slow.info()).ack_floor.stream_seq).toBe(2));
  expect(await trim()).toEqual({ removed: 1, heldBy: 'slow' });
  await slow.delete();
  expect(await trim()).toEqual({ removed: 2 });
});

it('waits for a projection that is down, and has one start over that was put back behind the horizon', async () => {
  await write('+a ~a ~a -a +b');
  await Bookmark.lasting(log.notes, 'rows').set(3);
  expect(await trim()).toMatchObject({ heldBy: 'rows' });
  expect(await kept()).toEqual([3, 4, 5]);
  const resumable = await Promise.all([2, 3, 5, 6].map((checkpoint) => reader.canResume('rows', checkpoint)));
  expect(resumable).toEqual([false, true, true, false]);
});

it('keeps the end of a resource for a rebuild that began during the pass', async () => {
  await write('+a -a +b ~b');
  const remove = log.remove.bind(log);
  const rebuild = reader.fromStart(4, 'test', never);
  jest.spyOn(log, 'remove').mockImplementationOnce(async (sequence) => {
    await rebuild.next();
    await remove(sequence);
  });
  await trim();
  expect(await kept()).toEqual([2, 3, 4]);
  await collect(rebuild);
  await trim();
  expect(await kept()).toEqual([3, 4]);
});

it('lets verification tell a lost message from a trimmed one', async () => {
  await write('+a ~a ~a ~a');
  await log.remove(2);
  expect(await mismatches()).toMatchObject([
    { sequence: 3, problem: expect.stringContaining('in: metadata') },
  ]);
});

it('removes nothing that follows from a message of a newer version', async () => {
  await write('+a');
  await log.client.publish(subjectOf(atespaceKind, globalRef('a')), JSON.stringify({ schemaVersion: 2 }));
  await write('+b');
  expect(await refusalOf(trim())).toMatchObject({ reason: 'LOG_UNREADABLE' });
  expect(await kept()).toEqual([1, 2, 3]);
});

it('refuses to go on with a log that has taken the place of its own', async () => {
  await log.manager.streams.delete(streamName);
  await EventLog.open(nats);
  expect(await refusalOf(log.lastSequence())).toMatchObject({ reason: 'LOG_REPLACED' });
  expect(await refusalOf(trim())).toMatchObject({ reason: 'LOG_REPLACED' });
});

it('reads its setting', () => {
  const read = (value: string) => {
    const replaced = jest.replaceProperty(process, 'env', { TORPOR_HISTORY_RETENTION: value });
    try {
      return readRetentionMs();
    } finally {
      replaced.restore();
    }
  };
  expect(['', '90m', 'forever'].map(read)).toEqual([7 * 86_400_000, 5_400_000, undefined]);
  for (const value of ['7', '0d', '30s', '-1h']) expect(() => read(value)).toThrow('such as 90m');
});
