import { create } from '@bufbuild/protobuf';
import { ActorRecordSchema } from '#protocol';
import { Puller } from './puller.js';
import { StoredImages } from './stored-images.js';
import 'reflect-metadata';
import { createHash, randomUUID } from 'node:crypto';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type INestApplicationContext, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventLog, EventStoreModule, streamName } from '#event-store';
import { MessagingModule } from '#messaging';
import { blobKey, hasBlob, type ObjectStore } from '#object-store';
import { theStore } from '#service-host';
import { eventually, refusalOf, startServers, type TestServers, temporaryDirectory } from '#test-harness';
import { BlobCollector } from './blob-collector.js';
import { ImagesModule } from './images.module.js';
import { LiveBlobs } from './live-blobs.js';
import { SweepGate } from './sweep-gate.js';
import { type StartedUpload, Uploads } from './uploads.js';

const directory = temporaryDirectory();
let servers: TestServers<'nats' | 'postgres'>;
let app: INestApplicationContext;
let store: ObjectStore;
let uploads: Uploads;
const started: StartedUpload[] = [];

beforeAll(async () => {
  servers = await startServers(['nats', 'postgres']);
  Object.assign(process.env, {
    TORPOR_NATS_URL: servers.nats,
    TORPOR_POSTGRES_URL: servers.postgres,
    TORPOR_STORE_URL: pathToFileURL(directory).href,
  });
  @Module({ imports: [MessagingModule.register(), EventStoreModule, ImagesModule] })
  class TestModule {}
  app = await NestFactory.createApplicationContext(TestModule, { logger: false, abortOnError: false });
  [store, uploads] = [app.get(theStore), app.get(Uploads)];
});

afterEach(async () => {
  jest.restoreAllMocks();
  for (const upload of started.splice(0)) await uploads.abandon(upload);
  await collect();
});

afterAll(async () => {
  await app?.close();
  await servers?.stop();
});

const collect = (dryRun = false) => app.get(BlobCollector).collect({ dryRun });

async function blob(content: object | string = randomUUID()) {
  const bytes = Buffer.from(typeof content === 'string' ? content : JSON.stringify(content));
  const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
  await store.put(blobKey(digest), bytes);
  return { digest };
}

async function hold({ digest }, seconds?: number) {
  const upload = await uploads.start({
    atespace: '',
    reference: `shop@${digest}`,
    digests: [],
    timeoutSeconds: seconds,
  });
  started.push(upload);
  return upload;
}

it('counts in a dry run what it then deletes', async () => {
  const [dead, held] = [await blob('dead'), await blob('held')];
  await hold(held);
  expect(await collect(true)).toEqual({ objects: 1, bytes: 4 });
  expect(await hasBlob(store, dead.digest)).toBe(true);
  expect(await collect()).toEqual({ objects: 1, bytes: 4 });
  expect([await hasBlob(store, dead.digest), await hasBlob(store, held.digest)]).toEqual([false, true]);
});

it('keeps all that a held index leads to', async () => {
  const manifest = await blob({ schemaVersion: 2, config: await blob(), layers: [await blob()] });
  const absent = { digest: `sha256:${'0'.repeat(64)}` };
  const upload = await hold(await blob({ schemaVersion: 2, manifests: [absent, manifest] }));
  expect(await collect()).toMatchObject({ objects: 0 });
  await uploads.abandon(upload);
  expect(await collect()).toMatchObject({ objects: 4 });
});

it('spares a blob that is wanted again after the sweep took it for dead', async () => {
  const wanted = await blob();
  const live = app.get(LiveBlobs);
  let upload: StartedUpload;
  jest.spyOn(live, 'keys').mockImplementationOnce(async () => {
    const before = await live.keys();
    upload = await hold(wanted);
    return before;
  });
  expect(await collect()).toMatchObject({ objects: 0 });
  expect(upload.missingDigests).toEqual([]);
  expect(await hasBlob(store, wanted.digest)).toBe(true);
});

it('tells an upload that comes too late for the sweep to send the blob again', async () => {
  const wanted = await blob();
  const passing = jest.spyOn(app.get(SweepGate), 'pass');
  const remove = store.delete.bind(store);
  let upload: Promise<StartedUpload>;
  jest.spyOn(store, 'delete').mockImplementation(async (keys) => {
    if (keys.includes(blobKey(wanted.digest))) {
      upload = hold(wanted);
      await eventually(() => expect(passing).toHaveBeenCalledWith([wanted.digest]));
      // An upload that began later has no reason to wait, and overtakes it.
      await hold(await blob());
    }
    await remove(keys);
  });
  expect(await collect()).toMatchObject({ objects: 1 });
  expect((await upload).missingDigests).toEqual([wanted.digest]);
});

it('keeps the pieces of an upload until its time is up', async () => {
  const upload = await hold(await blob('whole'));
  writeFileSync(join(directory, 'blobs/sha256/.partial-cut'), 'cut');
  expect(await collect()).toMatchObject({ objects: 0 });
  const brief = await hold(await blob('whole'), 1);
  await uploads.abandon(upload);
  await eventually(async () => expect(await collect()).toEqual({ objects: 2, bytes: 8 }));
  await expect(uploads.finish(brief, { pulled: false })).rejects.toMatchObject({
    reason: 'UPLOAD_NOT_OPEN',
  });
});

it('spares a partial object that still grows', async () => {
  const partial = join(directory, 'blobs/sha256/.partial-runtime');
  mkdirSync(join(partial, '..'), { recursive: true });
  const list = store.list.bind(store);
  jest.spyOn(store, 'list').mockImplementation((prefix) => {
    appendFileSync(partial, 'more');
    return list(prefix);
  });
  expect(await collect()).toMatchObject({ objects: 0 });
});

it('supplies no image that the actor does not hold', async () => {
  const [own, other] = [await blob(), await blob()].map(({ digest }) => `127.0.0.1:1/shop@${digest}`);
  const actor = create(ActorRecordSchema, {
    metadata: { atespace: 'shop', name: 'alice' },
    template: { metadata: { atespace: 'shop', name: 'app' }, containers: [{ image: own }] },
  });
  expect(await refusalOf(app.get(Puller).supply(actor, other))).toMatchObject({
    reason: 'IMAGE_OF_OTHER_TEMPLATE',
  });
});

it('sweeps once for all the images that are deleted during a sweep', async () => {
  const images = app.get(StoredImages);
  const owned = await Promise.all(
    Array.from({ length: 8 }, async () => {
      const { digest } = await blob();
      const image = { atespace: '', reference: `shop@${digest}` };
      await images.record(image, { blobs: [digest], bytes: 1 }, false);
      return image;
    }),
  );
  const { manager } = app.get(EventLog);
  const untilUnacknowledged = (count: number) =>
    eventually(async () =>
      expect(await manager.consumers.info(streamName, 'collect-blobs-after-image')).toMatchObject({
        num_pending: 0,
        num_ack_pending: count,
      }),
    );
  await untilUnacknowledged(0);
  let goOn = () => {};
  const stalled = new Promise<void>((resolve) => {
    goOn = resolve;
  });
  const sweeps = jest.spyOn(uploads, 'abandonExpired').mockReturnValueOnce(stalled);

  for (const image of owned) await images.delete(image);
  await untilUnacknowledged(owned.length);
  goOn();
  await untilUnacknowledged(0);
  // The stalled one, the one that follows, and perhaps one for a message that was still on its way.
  expect(sweeps.mock.calls.length).toBeLessThanOrEqual(3);
  expect(await collect()).toMatchObject({ objects: 0 });
});
