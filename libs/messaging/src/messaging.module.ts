import { type DynamicModule, Module } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { z } from 'zod';
import { readEnvironment } from '#service-host';
import { Background } from './background.js';
import { Bus } from './bus.js';
import { ExplainErrors } from './method-transport.js';
import { Nats } from './nats.js';
import { NatsTransport, ownAddress } from './nats-transport.js';
import { Surveys } from './surveys.js';
import { type Address, methodOwner } from './wire.js';

function connectToNats(): Promise<Nats> {
  const { TORPOR_NATS_URL, TORPOR_NATS_PASSWORD, TORPOR_NATS_REPLICAS } = readEnvironment({
    TORPOR_NATS_URL: z.string(),
    TORPOR_NATS_PASSWORD: z.string().optional(),
    TORPOR_NATS_REPLICAS: z.coerce.number().int().min(1).max(5).default(1),
  });
  return Nats.connect(TORPOR_NATS_URL, { password: TORPOR_NATS_PASSWORD, replicas: TORPOR_NATS_REPLICAS });
}

@Module({})
// biome-ignore lint/complexity/noStaticOnlyClass: the shape that Nest gives to modules with options
export class MessagingModule {
  static register(address: () => Address = () => methodOwner): DynamicModule {
    return {
      module: MessagingModule,
      global: true,
      providers: [
        {
          provide: Nats,
          useFactory: connectToNats,
        },
        { provide: ownAddress, useFactory: address },
        { provide: APP_FILTER, useClass: ExplainErrors },
        Background,
        Bus,
        NatsTransport,
        Surveys,
      ],
      exports: [Nats, Background, Bus, NatsTransport, Surveys],
    };
  }
}
