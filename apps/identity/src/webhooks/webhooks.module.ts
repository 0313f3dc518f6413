import { Module } from '@nestjs/common';
import { Dialer } from '#egress';
import { readDialerSettings } from '#service-host';
import { DeliveryNotes } from '#webhook-deliveries';
import { ValueStore } from '../secrets/value-store.js';
import { AttemptsController } from './attempts.controller.js';
import { Clearances } from './clearances.js';
import { Dispatcher } from './dispatcher.js';
import { WebhooksController } from './webhooks.controller.js';

/** Name servers need not know `localhost`, which is where a first receiver usually runs. */
function openDialer(): Dialer {
  const settings = readDialerSettings();
  return new Dialer({ ...settings, hosts: [...settings.hosts, ['localhost', '127.0.0.1']] });
}

@Module({
  controllers: [AttemptsController, WebhooksController],
  providers: [{ provide: Dialer, useFactory: openDialer }, Clearances, DeliveryNotes, Dispatcher, ValueStore],
})
export class WebhooksModule {}
