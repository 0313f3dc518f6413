import { createHash, randomUUID } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { create } from '@bufbuild/protobuf';
import { DeliverPolicy } from 'nats';
import { atespaceKind, atespaces, blobHold, globalRef, imageKind, tagKind } from '#domain';
import { durableConfig, EventLog, FailedMessages, Resources, streamName, subjectsOfKind } from '#event-store';
import { Nats } from '#messaging';
import { claimKey, DirectoryStore, type ObjectStore, openStore } from '#object-store';
import * as pb from '#protocol';
import {
  describeWithS3,
  listKeys,
  refusalOf,
  startServers,
  type TestServers,
  temporaryDirectory,
  useS3Server,
} from '#test-harness';
import { MasterKeys, Vault } from '#vault';
import { Backup, backUp, restore, type Site, type Task } from './index.js';

const fixture = join(__dirname, '../fixtures/version-1');
const keys = MasterKeys.parse('k'.repeat(32));
const archive = 'gs://archive';
const pack = 'snapshots/s/0123456789abcdef';
const digest = `sha256:${createHash('sha256').update('layer').digest('hex')}`;
const task = { signal: new AbortController().signal, onProgress() {}, revert: false };
let servers: TestServers<'nats'>;
let nats: Nats;

beforeAll(async () => {
  servers = await startServers(['nats']);
  nats = await Nats.connect(servers.nats);
});
afterEach(emptyNats);
afterAll(async () => {
  await nats.connection.close();
  await servers.stop();
});

async function emptyNats() {
  const { streams } = await nats.connection.jetstreamManager();
  for (const name of await streams.names().next()) await streams.delete(name);
}

const newStore = (): ObjectStore => new DirectoryStore(temporaryDirectory());
const newSite = (open = newStore): Site => ({
  nats,
  stores: new Map(['', archive].map((name) => [name, open()])),
});

/** Six messages, of which retention has taken the first and third, and all that refers to them by sequence. */
async function fill({ stores }: Site) {
  const log = await EventLog.open(nats);
  const resources = new Resources(log);
  for (const store of stores.values()) await store.put(claimKey, Buffer.from(log.id));
  const metadata = { ...globalRef('image'), uid: 'image' };
  const storeImage = () =>
    resources.execute(imageKind, metadata, () => [
      create(pb.ImageStoredSchema, { metadata, blobs: [digest] }),
    ]);
  const addAtespace = (name: string) =>
    resources.execute(atespaceKind, globalRef(name), (now) =>
      atespaces.createAtespace(now, { ...globalRef(name), uid: name }),
    );
  const tag = { metadata: { atespace: 'a', name: 't', uid: 't' } };
  await storeImage();
  await addAtespace('a');
  await storeImage();
  await storeImage();
  await addAtespace('b');
  await resources.execute(tagKind, tag.metadata, () => [
    create(pb.TagReservedSchema, { tag, snapshot: { id: 's', store: archive, objects: [pack] } }),
    create(pb.TagCreatedSchema),
  ]);
  await stores.get('')?.put(blobHold(digest), Buffer.from('layer'));
  await stores.get('')?.put('snapshots/garbage/manifest', Buffer.from('held by nothing'));
  await stores.get(archive)?.put(pack, Buffer.from('pack'));
  await (await Vault.open(nats, keys)).ensure('secret', async () => Buffer.from('hunter2'));

  await log.advanceHorizon({ sequence: 4, storedAt: 1, movedAt: 2 });
  for (const sequence of [1, 3]) await log.remove(sequence);
  const start = { deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: 4 };
  await log.manager.consumers.add(streamName, {
    ...durableConfig('reader', subjectsOfKind(atespaceKind)),
    ...start,
  });
  const entry = await log.next(4);
  if (entry) await new FailedMessages(log).keep('reader', entry, new Error('Too hard.'), 3);
}

async function expectRestored({ stores }: Site) {
  const log = await EventLog.open(nats);
  const subjects = [];
  for (let after = 0; after < 4; after++)
    subjects.push((await log.next(after))?.subject.slice('torpor.events.'.length));
  expect(subjects).toEqual(['atespace._.a', 'image._.image', 'atespace._.b', 'tag.a.t']);
  expect(await log.lastSequence()).toBe(6);
  expect(String(Buffer.from((await log.next(5))?.data ?? []))).toContain('BackupRestored');
  expect(await log.horizon()).toEqual({ sequence: 2, storedAt: 1, movedAt: 2 });
  const reader = await log.client.consumers.get(streamName, 'reader');
  expect((await reader.next())?.subject).toBe('torpor.events.atespace._.b');
  expect(await new FailedMessages(log).get({ consumer: 'reader', sequence: 3 })).toMatchObject({
    attempts: 3,
    failure: { message: 'Too hard.' },
  });
  expect(String(await (await Vault.open(nats, keys)).read('secret'))).toBe('hunter2');

  const [main, extra] = [...stores.values()];
  expect([await listKeys(main, ''), await listKeys(extra, '')]).toEqual([
    [blobHold(digest), claimKey],
    [claimKey, pack],
  ]);
  expect([await text(await extra.get(pack)), await text(await extra.get(claimKey))]).toEqual([
    'pack',
    log.id,
  ]);
}

async function roundTrip(open: () => ObjectStore) {
  const [old, place, site] = [newSite(open), open(), newSite(open)];
  await fill(old);
  await backUp(old, place, task);
  await emptyNats();
  const backup = await Backup.open(place);
  await backup.verify(task);
  await restore(backup, site, task);
  await expectRestored(site);
}

const openFixture = () => Backup.open(new DirectoryStore(fixture));

it('closes the gaps of a trimmed log, and moves every position along', () => roundTrip(newStore));

it('keeps each failed message, also one that retention took or that is retried during the backup', async () => {
  const [old, place] = [newSite(), newStore()];
  await fill(old);
  const before = new FailedMessages(await EventLog.open(nats));
  for (const sequence of [1, 2, 3])
    await before.keep('reader', { sequence, subject: 's', data: Buffer.from('{}') }, `Was ${sequence}.`, 1);
  const put = place.put.bind(place);
  jest.spyOn(place, 'put').mockImplementation(async (key, ...rest) => {
    if (key === 'log.jsonl.gz') await before.remove({ consumer: 'reader', sequence: 5 });
    return put(key, ...rest);
  });
  await backUp(old, place, task);
  await emptyNats();
  await restore(await Backup.open(place), newSite(), task);
  const after = new FailedMessages(await EventLog.open(nats));
  const records = await Promise.all((await after.keys()).map((key) => after.get(key)));
  expect(records.map(({ failure }) => failure.message)).toEqual(['Was 1.', 'Was 2.', 'Was 3.', 'Too hard.']);
});

describeWithS3('with S3', () => {
  const server = useS3Server();
  it('backs up from buckets to a bucket, and restores into buckets', () =>
    roundTrip(() => openStore(server.url(randomUUID()))));
});

// Every later release must restore this backup: never make it anew.
it('restores version 1 of the format, however often that is interrupted', async () => {
  const [backup, site] = [await openFixture(), newSite()];
  await backup.checkMasterKeys(keys);
  for (const [step, done] of [
    ['Restoring the objects', 1],
    ['Restoring the log', 0],
    ['Restoring the log', 1],
  ] as const) {
    const stop = new AbortController();
    const onProgress: Task['onProgress'] = (now) => {
      if (now.step === step && now.done >= done) stop.abort(new Error('Interrupted.'));
      stop.signal.throwIfAborted();
    };
    await expect(restore(backup, site, { ...task, signal: stop.signal, onProgress })).rejects.toThrow(
      'Interrupted.',
    );
    expect((await refusalOf(EventLog.open(nats))).reason).toBe('RESTORE_UNFINISHED');
  }
  await restore(backup, site, task);
  await expectRestored(site);
  expect((await refusalOf(restore(backup, site, task))).message).toContain('restored already');
});

it('finds a changed bit in any file', async () => {
  const files = readdirSync(fixture, { recursive: true, encoding: 'utf8' }).filter(
    (file) => statSync(join(fixture, file)).isFile() && file !== 'backup-id',
  );
  expect(files).toHaveLength(7);
  for (const file of files) {
    const copy = temporaryDirectory();
    cpSync(fixture, copy, { recursive: true });
    const bytes = readFileSync(join(copy, file));
    bytes[file === 'backup.json' ? bytes.indexOf('reader') : bytes.length >> 1] ^= 1;
    writeFileSync(join(copy, file), bytes);
    const verifying = Backup.open(new DirectoryStore(copy)).then((backup) => backup.verify(task));
    expect(await refusalOf(verifying)).toMatchObject({
      reason: 'BACKUP_DAMAGED',
      message: expect.stringContaining(file),
    });
  }
});

it('restores into no store that is in use or not named, and beside no vault', async () => {
  const [backup, site] = [await openFixture(), newSite()];
  const whyNot = async (target: Site) => (await refusalOf(restore(backup, target, task))).message;
  expect(await whyNot({ nats, stores: new Map([['', newStore()]]) })).toContain(
    `--extra-store ${archive}=URL`,
  );
  await site.stores.get(archive)?.put('other', Buffer.from(''));
  expect(await whyNot(site)).toContain(`the store for ${archive} has the object "other"`);
  expect(await (await nats.connection.jetstreamManager()).streams.names().next()).toEqual([]);
  await Vault.open(nats, keys);
  expect(await whyNot(newSite())).toContain('has a vault');
});

it("refuses another log's store, and records what its own have lost", async () => {
  const old = newSite();
  await fill(old);
  expect((await refusalOf(backUp(newSite(), newStore(), task))).reason).toBe('STORE_OF_ANOTHER_LOG');
  await old.stores.get(archive)?.delete([pack]);
  await old.stores.get('')?.put(blobHold(digest), Buffer.from('rot'));
  expect((await backUp(old, newStore(), task)).manifest.faults).toEqual([
    { store: archive, key: pack, problem: 'missing' },
    { store: '', key: blobHold(digest), problem: 'damaged' },
  ]);
});
