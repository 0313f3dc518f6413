import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { type INestApplicationContext, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { atespaceKind, atespaces, globalRef, meterLifeMs, tagKind } from '#domain';
import { EventStoreModule, Resources } from '#event-store';
import { MessagingModule } from '#messaging';
import { Catalog, CatalogModule, meterListing } from '#projections';
import * as pb from '#protocol';
import { startServers, type TestServers } from '#test-harness';
import { StorageLevels } from './storage-levels.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule, CatalogModule],
  providers: [StorageLevels],
})
class LevelsModule {}

let servers: TestServers<'nats' | 'postgres'>;
let app: INestApplicationContext;

beforeAll(async () => {
  servers = await startServers(['nats', 'postgres']);
  Object.assign(process.env, { TORPOR_NATS_URL: servers.nats, TORPOR_POSTGRES_URL: servers.postgres });
  app = await NestFactory.createApplicationContext(LevelsModule, { logger: false, abortOnError: false });
});
afterAll(async () => {
  await app?.close();
  await servers?.stop();
});

it('records a level when it has changed, ends it with its atespace, and lets old meters expire', async () => {
  const [resources, levels] = [app.get(Resources), app.get(StorageLevels)];
  const recorded = async () => {
    const { records } = await app.get(Catalog).page(meterListing, { limit: 10 });
    return records.flatMap(({ lines }) => lines.map((line) => `${line.atespace} ${line.storedBytes}`)).sort();
  };
  for (const name of ['empty', 'shop'])
    await resources.execute(atespaceKind, globalRef(name), (state) =>
      atespaces.createAtespace(state, { ...globalRef(name), uid: randomUUID() }),
    );
  const metadata = { atespace: 'shop', name: 'saved', uid: 'saved' };
  await resources.execute(tagKind, metadata, () => [
    create(pb.TagReservedSchema, { tag: { metadata }, snapshot: { id: 's', bytes: 500n } }),
  ]);

  await levels.record('*');
  await levels.record('*');
  expect(await recorded()).toEqual(['shop 500']);

  await resources.change(atespaceKind, globalRef('shop'), () => [create(pb.AtespaceDeletedSchema)]);
  await levels.record(['shop']);
  expect(await recorded()).toEqual(['shop 0', 'shop 500']);

  await levels.expireMeters(Date.now());
  expect(await recorded()).toHaveLength(2);
  await levels.expireMeters(Date.now() + meterLifeMs);
  expect(await recorded()).toEqual([]);
});
