import { Injectable, type OnApplicationShutdown, type OnModuleInit, type Provider } from '@nestjs/common';
import { Background, Bus } from '#messaging';
import { TunnelCertificateService } from '#protocol';
import { TunnelCertificate, TunnelPool } from '#tunnel';

const { certifyRouter } = TunnelCertificateService.method;

export const routerCertificate: Provider = {
  provide: TunnelCertificate,
  inject: [Bus],
  useFactory: (bus: Bus) =>
    new TunnelCertificate((publicKey, signal) =>
      bus.call(certifyRouter, { publicKey }, { signal, repeatable: true }),
    ),
};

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
