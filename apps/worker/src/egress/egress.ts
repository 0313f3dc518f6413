import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { formatRef, present } from '#domain';
import { Dialer } from '#egress';
import { messageOf } from '#errors';
import { Background } from '#messaging';
import type { ActorTemplate } from '#protocol';
import type { Loopback } from '#sandbox';
import { readDialerSettings } from '#service-host';
import { loggerFor } from '#telemetry';
import type { OpenConnections } from '../connections/open-connections.js';
import type { Instance } from '../instances/instance.js';
import { Lease } from '../lease.js';
import { IdentityClient } from './identity-client.js';
import { Interceptor, type InterceptorParts } from './interceptor.js';
import { PeerCalls } from './peers/peer-calls.js';
import { RefusalReports } from './refusal-reports.js';

const log = loggerFor('egress');
const checkIntervalMs = 250;
/** How long a program without a probe is taken to need for binding its ports. */
const unprobedStartMs = 10_000;

/** Gives the sandboxes on this worker their only way out. */
@Injectable()
export class Egress implements OnApplicationBootstrap {
  private readonly interceptors = new Map<OpenConnections, Interceptor>();
  private readonly parts: InterceptorParts;

  constructor(
    private readonly lease: Lease,
    private readonly background: Background,
    identity: IdentityClient,
    refusals: RefusalReports,
    peers: PeerCalls,
  ) {
    const dialer = new Dialer(readDialerSettings());
    this.parts = { identity, dialer, refusals, peers, leaseIsTrusted: () => lease.isTrusted };
  }

  onApplicationBootstrap(): void {
    this.background.every('The egress watch', checkIntervalMs, async () => {
      for (const [connections, interceptor] of this.interceptors) {
        if (connections.isHeld) {
          if (this.lease.isTrusted) void interceptor.updateHeld();
          else connections.drop();
        } else if (connections.instance.signal.aborted) this.interceptors.delete(connections);
        else if (this.lease.isTrusted) void this.update(interceptor);
        else interceptor.cutConnections();
      }
    });
  }

  /** For a sandbox whose programs have yet to start. */
  beforeBoot(instance: Instance, loopback: Loopback, { containers }: ActorTemplate): Promise<void> {
    const graceMs = containers.every(({ wakeupProbe }) => wakeupProbe) ? 0 : unprobedStartMs;
    const hasSettled = (): boolean =>
      instance.phase !== 'starting' && performance.now() - instance.runningSince >= graceMs;
    return this.add(instance, loopback, hasSettled).begin();
  }

  /** For one that was restored or adopted. Nothing waits for it, since what programs send waits in the sandbox. */
  resume(instance: Instance): void {
    const interceptor = this.add(instance, present(instance.sandbox), () => true);
    interceptor.begin().then(
      () => this.update(interceptor),
      (err: unknown) => {
        if (!instance.signal.aborted)
          log.warn({ err }, `${formatRef(instance.actor)} has no egress: ${messageOf(err)}`);
      },
    );
  }

  private add(instance: Instance, loopback: Loopback, hasSettled: () => boolean): Interceptor {
    const earlier = this.interceptors.get(instance.connections);
    const interceptor = new Interceptor(instance, loopback, hasSettled, this.parts, earlier);
    this.interceptors.set(instance.connections, interceptor);
    return interceptor;
  }

  /** A failure needs no more than the next try: traffic stops by itself when the rules grow old. */
  private update(interceptor: Interceptor): Promise<void> {
    return interceptor
      .update()
      .catch((err: unknown) => log.debug({ err }, `Egress rules were not renewed: ${messageOf(err)}`));
  }
}
