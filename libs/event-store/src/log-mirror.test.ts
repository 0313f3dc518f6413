import { create } from '@bufbuild/protobuf';
import { pause } from '#concurrency';
import { atespaceKind, atespaces, globalRef } from '#domain';
import { Background, Nats } from '#messaging';
import { AtespaceReopenedSchema } from '#protocol';
import { eventually, startServers, type TestServers } from '#test-harness';
import { EventLog, LogMirror, LogReader, mirrorLagMs, Resources, subjectOf, type View } from './index.js';

let servers: TestServers<'nats'>;
let nats: Nats;
let log: EventLog;
let resources: Resources;
let background: Background;
let mirror: LogMirror;
let reads: jest.SpyInstance;
/** The feed passes nothing on until this settles, and never the messages that are lost. */
let feedFlows: Promise<unknown>;
let lost: Set<number>;

beforeAll(async () => {
  servers = await startServers(['nats']);
  nats = await Nats.connect(servers.nats);
  log = await EventLog.open(nats);
  resources = new Resources(await EventLog.open(nats));
});
afterAll(async () => {
  await nats?.connection.close();
  await servers?.stop();
});

beforeEach(() => {
  [feedFlows, lost] = [Promise.resolve(), new Set()];
  const reader = new LogReader(log, nats);
  const batches = reader.batches.bind(reader);
  reader.batches = async function* (from, signal) {
    for await (const batch of batches(from, signal)) {
      await feedFlows;
      yield batch.filter(({ sequence }) => !lost.has(sequence));
    }
  };
  background = new Background();
  mirror = new LogMirror(log, reader, background);
  mirror.onModuleInit();
  reads = jest.spyOn(log, 'last');
});
afterEach(() => {
  jest.restoreAllMocks();
  void background.onModuleDestroy();
});

function holdFeed() {
  let release = () => {};
  feedFlows = new Promise<void>((resolve) => {
    release = resolve;
  });
  return release;
}

const touch = (name: string, kind = atespaceKind) =>
  resources.change(kind, globalRef(name), () => [create(AtespaceReopenedSchema)]);
const versionOf = async (name: string, view: View = mirror.recent()) =>
  Number((await view.find(atespaceKind, globalRef(name)))?.metadata?.version);

const untilMirrored = (name: string, version: number) =>
  eventually(async () => {
    reads.mockClear();
    expect([await versionOf(name), reads.mock.calls]).toEqual([version, []]);
  });

async function mirrored(name: string) {
  await resources.execute(atespaceKind, globalRef(name), (current) =>
    atespaces.createAtespace(current, { ...globalRef(name), uid: name }),
  );
  await untilMirrored(name, 1);
}

it('answers without reading, and learns of changes from the feed', async () => {
  expect(await versionOf('plain')).toBeNaN();
  await mirrored('plain');
  reads.mockRejectedValue(new Error('it must come from the feed'));
  await touch('plain');
  await untilMirrored('plain', 2);
});

it('shows a change that reroutes as soon as it is acknowledged, though the feed stands still', async () => {
  await mirrored('rerouted');
  holdFeed();
  for (const version of [2, 3]) {
    await versionOf('rerouted');
    await touch('rerouted', { ...atespaceKind, reroutes: () => true });
    expect(await versionOf('rerouted')).toBe(version);
  }
});

it('gives nothing in one view from before what that has given already', async () => {
  for (const name of ['older', 'newer']) await mirrored(name);
  holdFeed();
  // Within its lag, the mirror takes itself for current.
  jest.spyOn(performance, 'now').mockReturnValue(performance.now());
  await versionOf('older');
  for (const name of ['older', 'newer']) await touch(name);
  expect(await versionOf('newer', mirror.current())).toBe(2);
  const view = mirror.recent();
  expect([await versionOf('newer', view), await versionOf('older', view)]).toEqual([2, 2]);
});

it('keeps a change that overtakes the read of a resource that it lacked', async () => {
  await mirrored('marker');
  await resources.execute(atespaceKind, globalRef('overtaken'), (current) =>
    atespaces.createAtespace(current, { ...globalRef('overtaken'), uid: 'overtaken' }),
  );
  const early = await log.last(subjectOf(atespaceKind, globalRef('overtaken')));
  reads.mockImplementationOnce(async () => {
    for (const name of ['overtaken', 'marker']) await touch(name);
    reads.mockRejectedValue(new Error('it must come from the feed'));
    await untilMirrored('marker', 2);
    return early;
  });
  await versionOf('overtaken');
  await untilMirrored('overtaken', 2);
});

it('starts over when a message was removed before the feed came to it', async () => {
  for (const name of ['erased', 'other']) await mirrored(name);
  lost.add((await log.lastSequence()) + 1);
  for (const name of ['erased', 'other']) await touch(name);
  await untilMirrored('other', 2);
  expect(await versionOf('erased')).toBe(2);
});

it('answers nothing from memory while the log cannot be asked', async () => {
  await mirrored('cut-off');
  for (const spy of [reads, jest.spyOn(log, 'lastSequence')])
    spy.mockRejectedValue(new Error('NATS is down'));
  await pause(mirrorLagMs + 10);
  await expect(versionOf('cut-off')).rejects.toThrow('NATS is down');
});
