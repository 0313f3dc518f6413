import { createLocalJWKSet, errors, type JSONWebKeySet, type JWSHeaderParameters, type KeyLike } from 'jose';
import { messageOf, TorporError } from '#errors';
import { isPrivateChannel } from '#service-host';
import { loggerFor } from '#telemetry';

const log = loggerFor('oidc');
const renewAfterMs = 5 * 60_000;
/** How long keys outlast an outage of their issuer. */
const usableMs = 60 * 60_000;
const cooldownMs = 10_000;
const timeoutMs = 5000;
const largestDocumentBytes = 1024 * 1024;

/**
 * An issuer's signing keys, found by discovery. jose's own remote set would ask a failing issuer again for
 * every JWT, and make callers wait for each renewal.
 */
export class IssuerKeys {
  private known?: { find: ReturnType<typeof createLocalJWKSet>; at: number };
  private renewal?: { done: Promise<void>; at: number };

  constructor(private readonly issuer: string) {}

  async keyFor(header: JWSHeaderParameters): Promise<KeyLike> {
    if (this.ageMs() > usableMs) await this.renew();
    else if (this.ageMs() > renewAfterMs) void this.renew();
    return this.find(header).catch(async (error: unknown) => {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
      await this.renew();
      return this.find(header);
    });
  }

  private ageMs(): number {
    return this.known ? performance.now() - this.known.at : Number.POSITIVE_INFINITY;
  }

  private async find(header: JWSHeaderParameters): Promise<KeyLike> {
    if (this.known && this.ageMs() <= usableMs) return this.known.find(header);
    throw new TorporError({
      code: 'UNAVAILABLE',
      reason: 'OIDC_UNAVAILABLE',
      message: "Cannot get the OIDC issuer's keys. The identity service's log has the cause.",
    });
  }

  private renew(): Promise<void> {
    const at = performance.now();
    if (!this.renewal || at - this.renewal.at >= cooldownMs) {
      const done = this.discover().then(
        (keys) => {
          this.known = { find: keys, at };
        },
        (err: Error) => log.warn(`Cannot get the keys of ${this.issuer}: ${messageOf(err.cause ?? err)}`),
      );
      this.renewal = { done, at };
    }
    return this.renewal.done;
  }

  private async discover(): Promise<ReturnType<typeof createLocalJWKSet>> {
    const signal = AbortSignal.timeout(timeoutMs);
    const page = `${this.issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
    const { issuer, jwks_uri: keys } = (await fetchJson(page, signal)) as Record<string, unknown>;
    if (issuer !== this.issuer)
      throw new Error(
        `it calls itself ${JSON.stringify(issuer)}, which TORPOR_OIDC_ISSUER must match exactly`,
      );
    if (typeof keys !== 'string' || !isPrivateChannel(keys)) throw new Error('its jwks_uri is no https URL');
    return createLocalJWKSet((await fetchJson(keys, signal)) as JSONWebKeySet);
  }
}

async function fetchJson(url: string, signal: AbortSignal): Promise<unknown> {
  const response = await fetch(url, { signal, redirect: 'error' });
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > largestDocumentBytes) throw new Error(`${url} is larger than 1 MiB`);
    chunks.push(chunk);
  }
  if (!response.ok) throw new Error(`${url} answers ${response.status}`);
  return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
}
