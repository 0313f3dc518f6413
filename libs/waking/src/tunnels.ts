import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { present } from '#domain';
import { Background, type Bus } from '#messaging';
import { type Placement, TunnelCertificateService } from '#protocol';
import { TunnelCertificate, TunnelPool, type TunnelStream, type TunnelTarget } from '#tunnel';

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

  /** To an actor on the worker, and in the epoch, that a placement names. */
  openAt(
    { assignment, lease, epoch }: Placement,
    target: Omit<TunnelTarget, 'epoch'>,
    signal: AbortSignal,
  ): Promise<TunnelStream> {
    const { address } = present(lease);
    return this.open({ worker: present(assignment?.worker).name, address, epoch, signal, ...target });
  }

  onModuleInit(): void {
    this.background.keep('Renewing the certificate', (signal) => this.ownCertificate.keepFresh(signal));
  }

  onApplicationShutdown(): void {
    this.close();
  }
}
