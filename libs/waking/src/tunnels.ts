import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { Background, type Bus } from '#messaging';
import { TunnelCertificateService } from '#protocol';
import { TunnelCertificate, TunnelPool } from '#tunnel';

const { certifyRouter } = TunnelCertificateService.method;

/** Whichever service opens tunnels does so as a router. */
export const routerCertificateFrom = (bus: Bus): TunnelCertificate =>
  new TunnelCertificate((publicKey, signal) =>
    bus.call(certifyRouter, { publicKey }, { signal, repeatable: true }),
  );

@Injectable()
export class Tunnels extends TunnelPool implements OnModuleInit, OnApplicationShutdown {
  constructor(
    private readonly ownCertificate: TunnelCertificate,
    private readonly background: Background,
  ) {
    super(ownCertificate);
  }

  onModuleInit(): void {
    this.background.keep('Renewing the certificate', (signal) => this.ownCertificate.keepFresh(signal));
  }

  onApplicationShutdown(): void {
    this.close();
  }
}
