import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { formatRef } from '#domain';
import type { Destination } from '#egress';
import { type Failure, messageOf } from '#errors';
import { RateLimiter } from '#rate-limit';
import { loggerFor, meter } from '#telemetry';
import type { Instance } from '../instances/instance.js';
import { IdentityClient } from './identity-client.js';

const log = loggerFor('egress');

const counter = meter.createCounter('torpor.egress.refusals', {
  description: 'Outbound requests and connections that were denied or failed',
});

/** Tells the operator what actors could not reach. All is counted, but no actor can flood the log or the audit. */
@Injectable()
export class RefusalReports {
  private readonly reported = new LRUCache<string, true>({ max: 10_000, ttl: 60_000 });
  private readonly limiter = new RateLimiter({ name: 'egressReports', perSecond: 0.2, burst: 30 });

  constructor(private readonly identity: IdentityClient) {}

  report(
    instance: Instance,
    { code, reason, message }: Failure,
    { hostname, port }: Partial<Destination>,
  ): void {
    const { actor } = instance;
    counter.add(1, { reason });
    const key = [actor.uid, hostname, port, reason].join();
    if (this.reported.has(key) || !this.mayReport(actor.uid)) return;
    this.reported.set(key, true);
    log.info({ actor, hostname, port, reason }, `Egress of ${formatRef(actor)}: ${message}`);
    if (code !== 'PERMISSION_DENIED') return;
    this.identity
      .reportDenial(instance, { hostname, port, reason, message })
      .catch((err: unknown) => log.warn({ err, actor }, `A denial could not be audited: ${messageOf(err)}`));
  }

  private mayReport(uid: string): boolean {
    try {
      this.limiter.take(uid);
      return true;
    } catch {
      return false;
    }
  }
}
