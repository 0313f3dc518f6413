import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import { backoff, endsWithin, pause } from '#concurrency';
import { messageOf, TorporError } from '#errors';
import { replaceFile } from '#file-trees';
import { certificateDependency } from '#health';
import type { Dependency } from '#service-host';
import { loggerFor } from '#telemetry';

export type Issue = (
  publicKey: Uint8Array,
  signal: AbortSignal,
) => Promise<{ certificatePem: string; authorityPem: string }>;

type Pems = { cert: string; key: string; ca: string };
type Held = { options: SecureContextOptions; context: SecureContext; validUntil: number };

/** It is renewed this early in its life, so that identity may be down for all the rest. */
const renewalShare = 1 / 12;
const fileVersion = 1;

const log = loggerFor('tunnel');

/** The certificate with which a router or a worker proves itself to the other. */
export class TunnelCertificate implements Dependency {
  readonly dependencyName: string = certificateDependency;

  private held: Held | undefined;
  private lastFailure = 'it has not answered yet';
  private readonly followers: ((options: SecureContextOptions) => void)[] = [];

  /** With a file, a process that starts while identity is down goes on with the last one's certificate. */
  constructor(
    private readonly issue: Issue,
    private readonly file?: string,
  ) {}

  /** Throws unless there is a valid certificate. */
  get context(): SecureContext {
    if (this.held && Date.now() < this.held.validUntil) return this.held.context;
    throw new TorporError({
      code: 'UNAVAILABLE',
      reason: 'NO_TUNNEL_CERTIFICATE',
      message: `The identity service has given no valid certificate for tunnels (${this.lastFailure}).`,
    });
  }

  async checkHealth(): Promise<unknown> {
    return this.context;
  }

  /** Calls back with the present certificate, if any, and with each later one. */
  follow(follower: (options: SecureContextOptions) => void): void {
    this.followers.push(follower);
    if (this.held) follower(this.held.options);
  }

  /** Whether there is a certificate within the time. */
  arrivesWithin(limitMs: number): Promise<boolean> {
    return endsWithin(new Promise((resolve) => this.follow(resolve)), limitMs);
  }

  async keepFresh(signal: AbortSignal): Promise<void> {
    await this.load();
    for (let failures = 0; ; ) {
      try {
        const { validUntil } = await this.renew(signal);
        failures = 0;
        await pause(Math.max(1000, (validUntil - Date.now()) * renewalShare), signal);
      } catch (err) {
        signal.throwIfAborted();
        this.lastFailure = messageOf(err);
        if (failures === 0)
          log.warn(`The certificate for tunnels could not be renewed yet: ${messageOf(err)}`);
        await pause(backoff(failures++, 100, 2000), signal);
      }
    }
  }

  private async renew(signal: AbortSignal): Promise<Held> {
    const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const issued = await this.issue(publicKey.export({ type: 'spki', format: 'der' }), signal);
    const key = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
    const pems = { cert: issued.certificatePem, key, ca: issued.authorityPem };
    const held = this.hold(pems);
    await this.save(pems).catch((err: unknown) =>
      log.warn(`The certificate for tunnels is not kept for a restart: ${messageOf(err)}`),
    );
    return held;
  }

  private hold({ cert, key, ca }: Pems): Held {
    const validUntil = Date.parse(new X509Certificate(cert).validTo);
    if (validUntil <= Date.now()) throw new Error("its certificate has expired by this machine's clock");
    const options: SecureContextOptions = { cert, key, ca, minVersion: 'TLSv1.3' };
    this.held = { options, context: createSecureContext(options), validUntil };
    for (const follower of this.followers) follower(options);
    return this.held;
  }

  private async save(pems: Pems): Promise<void> {
    if (!this.file) return;
    await replaceFile(this.file, JSON.stringify({ version: fileVersion, ...pems }), { mode: 0o600 });
  }

  private async load(): Promise<void> {
    if (!this.file || this.held) return;
    try {
      const { version, ...pems } = JSON.parse(await readFile(this.file, 'utf8'));
      if (version === fileVersion) this.hold(pems);
    } catch {
      // Missing, damaged or expired: identity is asked for a new one in any case.
    }
  }
}
