import { generateKeyPairSync, type KeyPairKeyObjectResult, X509Certificate } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { SingleFlight } from '#concurrency';
import type { Destination } from '#egress';
import { hasCode } from '#errors';
import type { Fields } from '#http-fields';
import { Bus, type CallOptions } from '#messaging';
import { EgressService, type GetEgressRulesResponse } from '#protocol';
import { RateLimiter } from '#rate-limit';
import type { Placed } from '../instances/instance.js';
import { unavailable } from './proxy/refusals.js';

const egress = EgressService.method;

/** Half of a certificate's life. */
const certificateKeptMs = 30 * 60_000;

const briefly = (): CallOptions => ({
  repeatable: true,
  patienceMs: 2000,
  signal: AbortSignal.timeout(10_000),
});

/** What the proxy asks of the identity service, which has the rules, the secrets and the authority's key. */
@Injectable()
export class IdentityClient {
  private readonly certificates = new LRUCache<string, SecureContext>({ max: 1000, ttl: certificateKeptMs });
  private readonly issues = new SingleFlight<SecureContext>();
  private readonly allowedNames = new RateLimiter({ name: 'egressCertificates', perSecond: 20, burst: 200 });
  private readonly deniedNames = new RateLimiter({ name: 'egressCertificates', perSecond: 0.5, burst: 20 });
  private keys: KeyPairKeyObjectResult | undefined;

  constructor(private readonly bus: Bus) {}

  rules({ actor, epoch }: Placed, knownRevision: string): Promise<GetEgressRulesResponse> {
    return this.bus.call(egress.getEgressRules, { actor, epoch, knownRevision }, briefly());
  }

  async credentials({ actor, epoch }: Placed, destination: Destination): Promise<Fields> {
    try {
      const { headers } = await this.bus.call(
        egress.getEgressCredentials,
        { actor, epoch, ...destination },
        briefly(),
      );
      return headers.map(({ name, value }) => [name, value]);
    } catch (error) {
      if (hasCode(error, 'PERMISSION_DENIED')) throw error;
      throw unavailable(`The credential for ${destination.hostname} cannot be read now. Try again.`);
    }
  }

  async certificate(
    placed: Placed,
    hostname: string,
    { isAllowed }: { isAllowed: boolean },
  ): Promise<SecureContext> {
    // By actor, so that none can fail another's handshake, or time it to learn where others go.
    const key = `${placed.actor.uid} ${hostname}`;
    return (
      this.certificates.get(key) ??
      this.issues.run(key, async () => {
        (isAllowed ? this.allowedNames : this.deniedNames).take(placed.actor.uid);
        const context = await this.issue(placed, hostname);
        this.certificates.set(key, context);
        return context;
      })
    );
  }

  async reportDenial(
    { actor, epoch }: Placed,
    denial: Partial<Destination> & { reason: string; message: string },
  ): Promise<void> {
    await this.bus.call(
      egress.reportEgressDenial,
      { actor, epoch, ...denial },
      { ...briefly(), repeatable: false },
    );
  }

  private async issue({ actor, epoch }: Placed, hostname: string): Promise<SecureContext> {
    this.keys ??= generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const publicKey = this.keys.publicKey.export({ type: 'spki', format: 'der' });
    const { certificate } = await this.bus
      .call(egress.issueEgressCertificate, { actor, epoch, hostname, publicKey }, briefly())
      .catch(() => Promise.reject(unavailable(`No certificate for ${hostname} can be had now. Try again.`)));
    const key = this.keys.privateKey.export({ type: 'pkcs8', format: 'pem' });
    return createSecureContext({ key, cert: new X509Certificate(certificate).toString() });
  }
}
