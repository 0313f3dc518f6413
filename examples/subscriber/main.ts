import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ActorsController } from './actors.controller.js';
import { TorporEvents } from './torpor-events.js';

@Module({ controllers: [ActorsController] })
class SubscriberModule {}

async function main(): Promise<void> {
  const url = process.env.NATS_URL;
  if (!url) throw new Error('Set NATS_URL to nats://subscriber.NAME:PASSWORD@HOST:PORT.');
  const strategy = new TorporEvents(new URL(url), 'torpor.events.actor.>');
  const app = await NestFactory.createMicroservice(SubscriberModule, { strategy, logger: ['warn', 'error'] });
  app.enableShutdownHooks();
  await app.listen();
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
