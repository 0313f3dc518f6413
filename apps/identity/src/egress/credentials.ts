import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Audit } from '#audit';
import { actorPrincipal } from '#authentication';
import { type Identity, secretKind } from '#domain';
import { headerValueOf, isInjectable, parseSecretUri, secretUriForm } from '#egress';
import { hasCode, messageOf, TorporError } from '#errors';
import type { CredentialHeader } from '#protocol';
import { type SecretValue, SecretValues } from '../secrets/secret-values.js';

/** A busy actor has its secret read every second, which would bury all else in the audit record. */
const auditedEveryMs = 60 * 60_000;
/** Under a wildcard the program makes up the names, and could push every other entry out of the record. */
const mostAuditedHosts = 16;
const furtherHosts = '*';

/** `atespace` is where the secret is looked for: undefined if that is no longer open to the actor. */
export type CredentialUse = {
  actor: Identity;
  hostname: string;
  atespace: string | undefined;
  credential: CredentialHeader;
};

const refused = ({ credential, hostname }: CredentialUse, cause: string): TorporError =>
  new TorporError({
    code: 'PERMISSION_DENIED',
    reason: 'EGRESS_CREDENTIAL_REFUSED',
    message: `Cannot set the header ${credential.header} for ${hostname}. ${cause}`,
  });

/** Makes headers of secrets. */
@Injectable()
export class Credentials {
  private readonly audited = new LRUCache<string, Map<string, Promise<void>>>({
    max: 100_000,
    ttl: auditedEveryMs,
  });

  constructor(
    private readonly secrets: SecretValues,
    private readonly audit: Audit,
  ) {}

  async headerFor(use: CredentialUse): Promise<{ name: string; value: string }> {
    const { header, prefix } = use.credential;
    if (!isInjectable(header)) throw refused(use, 'That header routes or frames the request. Name another.');
    const read = await this.read(use);
    const value = headerValueOf(prefix, read.value);
    if (!value) throw refused(use, 'Its value must be one line of ASCII, of up to 8 KiB. Update the secret.');
    await this.record(use, read);
    return { name: header, value };
  }

  private async read(use: CredentialUse): Promise<SecretValue> {
    const { atespace, credential } = use;
    const named = parseSecretUri(credential.credentialUri);
    if (!named) throw refused(use, `Give its credential_uri the form ${secretUriForm}.`);
    if (!atespace)
      throw refused(use, 'The template that lent its secret is deleted. Give the actor another.');
    return this.secrets.current({ atespace, name: named.name }, named.key).catch((error: unknown) => {
      throw hasCode(error, 'NOT_FOUND') ? refused(use, messageOf(error)) : error;
    });
  }

  /** Requests that come at once share one entry, and all wait for it. */
  private record(use: CredentialUse, { secret, version, key }: SecretValue): Promise<void> {
    const reading = [use.actor.uid, secret.uid, version, key].join();
    const entries = this.audited.get(reading) ?? new Map<string, Promise<void>>();
    if (!this.audited.has(reading)) this.audited.set(reading, entries);
    const hostname =
      entries.has(use.hostname) || entries.size < mostAuditedHosts ? use.hostname : furtherHosts;
    const entry =
      entries.get(hostname) ??
      this.audit
        .record({
          principal: actorPrincipal(use.actor),
          action: 'inject',
          resource: secretKind.name,
          resourceRef: secret.name,
          atespace: secret.atespace,
          outcome: 'success',
          metadata: { hostname, version: String(version), key },
        })
        .catch((error: unknown) => {
          entries.delete(hostname);
          throw error;
        });
    entries.set(hostname, entry);
    return entry;
  }
}
