import { once } from 'node:events';
import { type AddressInfo, isIPv6, type Server } from 'node:net';
import type { Duplex } from 'node:stream';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { formatRef, present } from '#domain';
import { hasReason, messageOf, TorporError } from '#errors';
import { Background } from '#messaging';
import {
  createTunnelServer,
  type Tunnel,
  TunnelCertificate,
  type TunnelService,
  type TunnelTarget,
} from '#tunnel';
import { PeerCalls } from '../egress/peers/peer-calls.js';
import { Handover } from '../handover/handover.js';
import { Lease } from '../lease.js';
import { WorkerConfig } from '../worker-config.js';
import { shortRequestMs } from './activity.js';
import type { Instance } from './instance.js';
import { Instances } from './instances.js';

/** A program without a wakeup probe counts as running before it listens. It gets this long to do so. */
const listeningGraceMs = 10_000;

/** Connects routers to the actors here. */
@Injectable()
export class Tunnels implements OnModuleInit, OnModuleDestroy {
  address = '';

  private readonly server: Server;

  constructor(
    private readonly instances: Instances,
    private readonly lease: Lease,
    private readonly handover: Handover,
    private readonly config: WorkerConfig,
    private readonly certificate: TunnelCertificate,
    private readonly background: Background,
    peers: PeerCalls,
  ) {
    this.server = createTunnelServer(
      certificate,
      (target, tunnel) => this.admit(target, tunnel),
      (call, tunnel) => peers.take(call, tunnel),
    );
  }

  async onModuleInit(): Promise<void> {
    this.background.keep('Renewing the certificate', (signal) => this.certificate.keepFresh(signal));
    const { ip } = this.config;
    const lastPort = Number(this.handover.inheritance?.lease.address.split(':').at(-1) ?? 0);
    const port = await (this.config.port
      ? this.listen(this.config.port)
      : this.listen(lastPort).catch(() => this.listen(0)));
    this.address = `${isIPv6(ip) ? `[${ip}]` : ip}:${port}`;
  }

  onModuleDestroy(): void {
    this.server.close();
  }

  private async listen(port: number): Promise<number> {
    const { ip } = this.config;
    this.server.listen({ host: ip, port, backlog: 4096 });
    await once(this.server, 'listening').catch((cause: unknown) => {
      const message =
        `The worker cannot listen on port ${port} of ${ip} (${messageOf(cause)}). Set TORPOR_WORKER_ADDRESS ` +
        'to an address of this machine, and TORPOR_WORKER_PORT to a free port or 0.';
      throw new TorporError({ code: 'UNAVAILABLE', reason: 'CANNOT_LISTEN', message, cause });
    });
    return (this.server.address() as AddressInfo).port;
  }

  private async admit({ uid, epoch, port, service, kept }: TunnelTarget, tunnel: Tunnel): Promise<Duplex> {
    const instance = this.instances.find(uid, epoch);
    // A save waits for the connections that routers have kept, so those are let in until it begins.
    const isOpen = instance?.phase === 'running' || (kept !== undefined && instance?.phase === 'capturing');
    if (!instance || !isOpen || instance.diskStop) throw notHere();
    if (!this.lease.isTrusted) throw inDoubt();
    tunnel.guard(() => this.lease.isTrusted);
    const claimed = kept === undefined ? undefined : instance.connections.claim(kept);
    instance.activity.track(tunnel);
    if (claimed) return instance.connections.addInbound(claimed, tunnel);
    try {
      await instance.rouse();
      if (service) return await this.serve(instance, service, tunnel);
      return instance.connections.addInbound(await this.dial(instance, port, tunnel), tunnel);
    } catch (error) {
      throw instance.phase === 'running' ? error : notHere();
    }
  }

  private serve(instance: Instance, { name, container }: TunnelService, tunnel: Tunnel): Promise<Duplex> {
    const isLongFrom = performance.now() + shortRequestMs;
    // The gateway takes a command up again after a checkpoint, which thus need not wait for an open shell.
    if (name === 'commands')
      instance.activity.excuse(tunnel, () => instance.isBeingCheckpointed && performance.now() > isLongFrom);
    return present(instance.sandbox).openService(container, name);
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

const inDoubt = (): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'LEASE_IN_DOUBT',
    message: "The actor's worker has lost touch with the cluster. Try again.",
  });

const portClosed = ({ actor }: Instance, port: number): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'PORT_CLOSED',
    message: `Nothing listens on port ${port} in the actor "${formatRef(actor)}". Name its program's port in its settings.`,
  });
