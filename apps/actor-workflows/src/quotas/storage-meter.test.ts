import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { type INestApplicationContext, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { actorKind, atespaceKind, atespaces, globalRef } from '#domain';
import { EventStoreModule, Resources } from '#event-store';
import { MessagingModule } from '#messaging';
import { CatalogModule } from '#projections';
import * as pb from '#protocol';
import { QuotasModule } from '#quotas';
import { eventually, startServers, type TestServers } from '#test-harness';
import { StorageLevels } from '../usage/storage-levels.js';
import { StorageMeter } from './storage-meter.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule, CatalogModule, QuotasModule],
  providers: [StorageLevels, StorageMeter],
})
class MeterModule {}

let servers: TestServers<'nats' | 'postgres'>;
let app: INestApplicationContext;

beforeAll(async () => {
  servers = await startServers(['nats', 'postgres']);
  Object.assign(process.env, { TORPOR_NATS_URL: servers.nats, TORPOR_POSTGRES_URL: servers.postgres });
  app = await NestFactory.createApplicationContext(MeterModule, { logger: false, abortOnError: false });
});
afterAll(async () => {
  await app?.close();
  await servers?.stop();
});

it("measures an atespace that has cloned another's tag", async () => {
  const [resources, shop] = [app.get(Resources), globalRef('shop')];
  await resources.execute(atespaceKind, shop, (state) => [
    ...atespaces.createAtespace(state, { ...shop, uid: randomUUID() }),
    create(pb.AtespaceQuotaAppliedSchema, { quota: { storedBytes: '100' } }),
  ]);
  const metadata = { atespace: 'shop', name: 'clone', uid: 'clone' };
  await resources.execute(actorKind, metadata, () => [
    create(pb.ActorReservedSchema, {
      actor: { metadata, sourceTag: { atespace: 'library', name: 'large' } },
      template: { metadata: { atespace: 'library', name: 'reader', uid: 'reader' } },
      snapshot: { id: 'large', bytes: 500n },
    }),
    create(pb.ActorCreatedSchema),
  ]);
  await eventually(async () => expect((await resources.get(atespaceKind, shop)).storedBytes).toBe(500n));
});
