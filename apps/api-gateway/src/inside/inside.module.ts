import { Module } from '@nestjs/common';
import { Background, Bus } from '#messaging';
import { Connector, retryPolicy, routerCertificateFrom, Tunnels, Wakes, WakingConfig } from '#waking';
import { Doors } from './doors.js';
import { ExecController } from './exec.controller.js';
import { FilesController } from './files.controller.js';

const parkingLimit = 1024;

/** More patient than ingress: the first call to an actor may have to wait for its image to be unpacked. */
const waking: WakingConfig = {
  wakeTimeoutMs: 120_000,
  wakeQueueLimit: 2048,
  parkingLimit,
  retry: retryPolicy(parkingLimit),
  concurrentWakes: 64,
};

/** Commands and files inside actors. Their bytes go through tunnels to the workers, never through NATS. */
@Module({
  controllers: [ExecController, FilesController],
  providers: [
    Connector,
    Doors,
    Wakes,
    { provide: WakingConfig, useValue: waking },
    {
      provide: Tunnels,
      inject: [Bus, Background],
      // The certificate is no provider, since the rest of the gateway is ready without one.
      useFactory: (bus: Bus, background: Background) => new Tunnels(routerCertificateFrom(bus), background),
    },
  ],
})
export class InsideModule {}
