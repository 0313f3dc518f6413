import { type DynamicModule, Module } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { Background } from './background.js';
import { Bus } from './bus.js';
import { ExplainErrors } from './method-transport.js';
import { Nats } from './nats.js';
import { NatsTransport } from './nats-transport.js';
import { Surveys } from './surveys.js';
import { type Address, methodOwner, ownAddress } from './wire.js';

@Module({})
// biome-ignore lint/complexity/noStaticOnlyClass: the shape that Nest gives to modules with options
export class MessagingModule {
  static register(address: () => Address = () => methodOwner): DynamicModule {
    return {
      module: MessagingModule,
      global: true,
      providers: [
        { provide: Nats, useFactory: Nats.fromEnvironment },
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
