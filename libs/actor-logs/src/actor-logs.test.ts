import { randomUUID } from 'node:crypto';
import { create, type MessageInitShape } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { Nats } from '#messaging';
import { LogStream, OutputPieceSchema, ReadActorLogsRequestSchema } from '#protocol';
import { collect, never, refusalOf, startServers, type TestServers } from '#test-harness';
import { type LogOwner, LogReading, OutputShares, OutputStore, weightOf } from './index.js';

type Query = MessageInitShape<typeof ReadActorLogsRequestSchema>;

const limitBytes = 16 * 1024;
let servers: TestServers<'nats'>;
let nats: Nats;
let store: OutputStore;
let owner: LogOwner;

beforeAll(async () => {
  servers = await startServers(['nats']);
  nats = await Nats.connect(servers.nats);
  store = new OutputStore(nats);
});
beforeEach(() => {
  owner = newOwner();
});
afterAll(async () => {
  await nats?.connection.close();
  await servers?.stop();
});

const newOwner = (atespace = 'shop') => ({ atespace, uid: randomUUID() });
const piece = (text: string, atMs = 0, container = 'app', stream = LogStream.STDOUT) =>
  create(OutputPieceSchema, { text, container, stream, time: timestampFromMs(atMs) });
const append = (...pieces: ReturnType<typeof piece>[]) =>
  store.append(owner, { batchId: randomUUID(), pieces }, limitBytes);

async function pages(query: Query = {}, of = owner) {
  const reading = new LogReading(store, of, create(ReadActorLogsRequestSchema, query), never);
  await reading.seek();
  return collect(reading.pages());
}
const read = async (query?: Query, of?: LogOwner) =>
  (await pages(query, of)).flatMap(({ lines }) => lines.map(({ text }) => text)).join(' ');

it('chooses lines by count, time, container and stream', async () => {
  await append(piece('a\nb\n', 1000), piece('c\n', 2000, 'db'));
  await append(piece('d\n', 3000, 'app', LogStream.STDERR), piece('e\nf', 4000));
  const [since, until] = [{ sinceTime: timestampFromMs(2000) }, { untilTime: timestampFromMs(4000) }];
  expect(await read()).toBe('a b c d e f');
  expect(await Promise.all([0, 1, 3, 5, 99].map((tail) => read({ tail })))).toEqual([
    '',
    'f',
    'd e f',
    'b c d e f',
    'a b c d e f',
  ]);
  expect(await read({ ...since, ...until })).toBe('c d');
  expect(await read({ ...since, tail: 99 })).toBe('c d e f');
  expect(await read({ ...until, tail: 2, container: 'app' })).toBe('b d');
  expect(await read({ stream: LogStream.STDERR })).toBe('d');
  expect((await pages({ tail: 1 }))[0]?.lines).toMatchObject([{ text: 'f', partial: true }]);
});

it('goes on at a cursor, also inside a batch, and refuses that of another log', async () => {
  const numbers = Array.from({ length: 2500 }, (_, index) => index);
  await append(piece(`${numbers.join('\n')}\n`));
  const [first, , last] = await pages();
  await append(piece('more\n'));
  expect(await read({ cursor: first?.cursor, tail: 1 })).toBe(`${numbers.slice(1000).join(' ')} more`);
  expect(await read({ cursor: last?.cursor })).toBe('more');
  expect(await refusalOf(pages({ cursor: last?.cursor }, newOwner()))).toMatchObject({
    reason: 'INVALID_CURSOR',
  });
});

it('stores a batch that is sent again once', async () => {
  const batch = { batchId: 'same', pieces: [piece('once\n')] };
  await Promise.all([store.append(owner, batch, limitBytes), store.append(owner, batch, limitBytes)]);
  await store.append(owner, batch, limitBytes);
  expect(await read()).toBe('once');
});

it("keeps the end of a log within its bound, says so, and leaves others' alone", async () => {
  const quiet = newOwner();
  await store.append(quiet, { batchId: 'one', pieces: [piece('quiet\n')] }, limitBytes);
  await append(piece('0\n'));
  const [early] = await pages();
  for (let index = 1; index < 50; index++) await append(piece(`${index}\n`));
  expect(await read()).toBe('40 41 42 43 44 45 46 47 48 49');
  const isTrimmed = async (query: Query) => (await pages(query)).some(({ trimmed }) => trimmed);
  const queries = [{}, { cursor: early?.cursor }, { tail: 11 }, { tail: 10 }];
  expect(await Promise.all(queries.map(isTrimmed))).toEqual([true, true, true, false]);
  await store.remove(owner);
  expect([await read(), await read({}, quiet)]).toEqual(['', 'quiet']);
});

it('makes room for all at the cost of the atespace that has most', async () => {
  const totalBytes = await store.bound(2 ** 20, 0);
  const shares = new OutputShares(store, never);
  async function print(atespace: string, text: string) {
    const [printer, pieces] = [newOwner(atespace), [piece(text)]];
    await store.append(printer, { batchId: 'one', pieces }, limitBytes);
    await shares.noteAppend(weightOf(pieces));
    return printer;
  }
  const text = 'x'.repeat(16_000);
  const [modest, greedy]: LogOwner[][] = [[], []];
  for (let count = 0; count < 16; count++) modest.push(await print('modest', text));
  for (let count = 0; count < 128; count++) greedy.push(await print('greedy', text));

  const areKept = (owners: LogOwner[]) =>
    Promise.all(owners.map(async (each) => (await read({}, each)) === text));
  expect(await areKept(modest)).not.toContain(false);
  const kept = await areKept(greedy);
  expect(kept).toEqual(kept.toSorted());
  expect(kept.filter(Boolean).length).toBeGreaterThan(30);
  expect((await store.usage()).bytes).toBeLessThan(0.9 * totalBytes);
});

it('takes less than it was told to, if NATS cannot promise so much', async () => {
  expect(await store.bound(2 ** 24, 0)).toBe(2 ** 24);
  expect(await store.bound(2 ** 52, 0)).toBeLessThan(2 ** 52);
});
