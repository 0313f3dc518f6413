import type { Duplex } from 'node:stream';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { formatRef, present } from '#domain';
import { hasReason, TorporError } from '#errors';
import { listen, listenHost } from '#service-host';
import { createTunnelServer, type Tunnel, type TunnelTarget, tunnelKey } from '#tunnel';
import { Lease } from '../lease.js';
import type { Instance } from './instance.js';
import { Instances } from './instances.js';

/** A program without a wakeup probe counts as running before it listens. It gets this long to do so. */
const listeningGraceMs = 10_000;

/** Connects routers to the actors here. */
@Injectable()
export class Tunnels implements OnModuleInit, OnModuleDestroy {
  address = '';

  private readonly server = createTunnelServer(tunnelKey(), (target, tunnel) => this.admit(target, tunnel));

  constructor(
    private readonly instances: Instances,
    private readonly lease: Lease,
  ) {}

  async onModuleInit(): Promise<void> {
    this.address = `${listenHost}:${await listen(this.server, 0)}`;
  }

  onModuleDestroy(): void {
    this.server.close();
  }

  private async admit({ uid, epoch, port }: TunnelTarget, tunnel: Tunnel): Promise<Duplex> {
    const instance = this.instances.find(uid, epoch);
    if (instance?.phase !== 'running') throw notHere();
    if (!this.lease.isTrusted) {
      throw new TorporError({
        code: 'UNAVAILABLE',
        reason: 'LEASE_IN_DOUBT',
        message: "The actor's worker has lost touch with the cluster. Try again.",
      });
    }
    instance.activity.track(tunnel);
    try {
      await instance.rouse();
      return await this.dial(instance, port, tunnel);
    } catch (error) {
      throw instance.phase === 'running' ? error : notHere();
    }
  }

  private async dial(instance: Instance, port: number, tunnel: Tunnel): Promise<Duplex> {
    for (let attempt = 0; ; attempt++) {
      try {
        return await present(instance.sandbox).connect(port);
      } catch (error) {
        if (!hasReason(error, 'PORT_CLOSED')) throw error;
        const isStartingUp = performance.now() - instance.runningSince < listeningGraceMs;
        if (!isStartingUp || instance.phase !== 'running' || !tunnel.isWanted)
          throw portClosed(instance, port);
        await pause(backoff(attempt, 10, 100));
      }
    }
  }
}

const notHere = (): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'ACTOR_NOT_HERE',
    message: 'The actor has left that worker. Try again.',
  });

const portClosed = ({ actor }: Instance, port: number): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'PORT_CLOSED',
    message: `Nothing listens on port ${port} in the actor "${formatRef(actor)}". Name its program's port in its settings.`,
  });
