import { Injectable } from '@nestjs/common';
import { allows, resourceOfKind } from '#access';
import { Entitlements, rootPrincipal } from '#authentication';
import { globalRef, identityOf, present, userKind, webhookKind } from '#domain';
import { TorporError } from '#errors';
import { Resources, type Target } from '#event-store';
import { currentPrincipal } from '#messaging';
import type { WebhookRecord, WebhookSpec } from '#protocol';
import { signingSecretIds } from '../secrets/signing-secrets.js';
import { ValueStore } from '../secrets/value-store.js';

/** A webhook as it is now, with what it may be sent and what signs that. */
export type Clearance = {
  webhook: WebhookRecord;
  keys: Map<string, Buffer>;
  mayWatch(kind: string): boolean;
};

type Owner = Pick<WebhookSpec, 'owner' | 'ownerUid'>;

const userOf = (principal: string): Target => globalRef(principal.replace(/^user:/, ''));

@Injectable()
export class Clearances {
  constructor(
    private readonly resources: Resources,
    private readonly store: ValueStore,
  ) {}

  async caller(): Promise<Owner> {
    const owner = currentPrincipal();
    if (owner === rootPrincipal) return { owner, ownerUid: '' };
    return { owner, ownerUid: identityOf(await this.resources.get(userKind, userOf(owner))).uid };
  }

  /** An earlier one spares reading the vault. */
  async of(target: Target, earlier?: Clearance): Promise<Clearance> {
    const webhook = await this.resources.get(webhookKind, target);
    const identity = identityOf(webhook);
    const keys = new Map<string, Buffer>();
    for (const id of signingSecretIds(webhook)) {
      const key =
        earlier?.keys.get(id) ?? (await this.store.read({ kind: webhookKind, identity }, id))?.get('key');
      if (!key) throw changedMeanwhile();
      keys.set(id, key);
    }
    return { webhook, keys, mayWatch: await this.sightOf(present(webhook.spec), identity.atespace) };
  }

  private async sightOf({ owner, ownerUid }: Owner, atespace: string): Promise<Clearance['mayWatch']> {
    if (owner === rootPrincipal) return () => true;
    const user = await this.resources.find(userKind, { ...userOf(owner), uid: ownerUid });
    const entitlements = new Entitlements(this.resources);
    const grants = await entitlements.grantsOf(user?.attachments ?? []);
    const atespaceUid = await entitlements.uidOfAtespace(atespace);
    return (kind) => allows(grants, { verb: 'watch', resource: resourceOfKind(kind), atespace }, atespaceUid);
  }
}

const changedMeanwhile = (): TorporError =>
  new TorporError({
    code: 'ABORTED',
    reason: 'SECRET_ROTATED',
    message: "The webhook's secret was replaced at this very moment. Try again.",
  });
