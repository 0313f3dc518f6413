import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { identityOf, present, refOf, type WebhookEvent, webhookKind, webhooks, webhookView } from '#domain';
import { Dialer } from '#egress';
import { messageOf, TorporError } from '#errors';
import {
  type Creator,
  commitJsonOf,
  EventLog,
  LogState,
  Purges,
  Reservations,
  Resources,
  subjectsMatching,
  type Target,
} from '#event-store';
import { Background, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { DeliveryNotes } from '#webhook-deliveries';
import { newSigningSecret, overlapEndAfter } from '../secrets/signing-secrets.js';
import { ValueStore } from '../secrets/value-store.js';
import { Clearances } from './clearances.js';
import { checkAddress } from './endpoint.js';
import { selectionOf } from './sender.js';

const { createWebhook, updateWebhook, deleteWebhook, rotateWebhookSecret, replayWebhook } =
  pb.WebhookService.method;

@Controller()
export class WebhooksController {
  private readonly createInAtespace: Creator<pb.WebhookRecord, WebhookEvent>;

  constructor(
    private readonly resources: Resources,
    private readonly log: EventLog,
    private readonly state: LogState,
    private readonly store: ValueStore,
    private readonly clearances: Clearances,
    private readonly notes: DeliveryNotes,
    private readonly dialer: Dialer,
    private readonly background: Background,
    reservations: Reservations,
    purges: Purges,
  ) {
    this.createInAtespace = reservations.creatorOf({
      kind: webhookKind,
      settle: webhooks.settle,
      refusalOfQuota: (atespace, pending) => this.refusalOfOneMore(identityOf(atespace).name, pending),
    });
    purges.join(webhookKind, (identity) => this.remove(identity));
  }

  @Handles(createWebhook)
  async create({ webhook }: pb.CreateWebhookRequest): Promise<Reply<typeof createWebhook>> {
    const spec = await this.specOf(present(webhook));
    const identity = { ...refOf(webhook?.metadata), uid: randomUUID() };
    const { secret, values } = newSigningSecret();
    const created = await this.store.deposit(
      { kind: webhookKind, identity },
      values,
      ({ valueId, checkFresh }) =>
        this.createInAtespace(refOf(identity), (current) => {
          checkFresh();
          return webhooks.reserve(current, { metadata: identity, spec, valueId });
        }),
    );
    return { webhook: webhookView(created), secret };
  }

  @Handles(updateWebhook)
  async update({ webhook }: pb.UpdateWebhookRequest): Promise<Reply<typeof updateWebhook>> {
    const spec = await this.specOf(present(webhook));
    const { after } = await this.resources.change(webhookKind, refOf(webhook?.metadata), (current) =>
      webhooks.update(current, spec, webhook?.metadata),
    );
    return { webhook: await this.viewOf(after) };
  }

  @Handles(deleteWebhook)
  async delete({ webhook }: pb.DeleteWebhookRequest): Promise<Reply<typeof deleteWebhook>> {
    return { webhook: webhookView(await this.remove(refOf(webhook))) };
  }

  @Handles(rotateWebhookSecret)
  async rotate(request: pb.RotateWebhookSecretRequest): Promise<Reply<typeof rotateWebhookSecret>> {
    const identity = identityOf(await this.resources.get(webhookKind, refOf(request.webhook)));
    const overlapEnd = overlapEndAfter(request.overlapSeconds);
    const { secret, values } = newSigningSecret();
    const { after } = await this.store.deposit(
      { kind: webhookKind, identity },
      values,
      ({ valueId, checkFresh }) =>
        this.resources.change(webhookKind, identity, (current) => {
          checkFresh();
          return webhooks.rotateSecret(current, valueId, overlapEnd);
        }),
    );
    return { webhook: await this.viewOf(after), secret };
  }

  @Handles(replayWebhook)
  async replay({ webhook, sinceTime }: pb.ReplayWebhookRequest): Promise<Reply<typeof replayWebhook>> {
    const horizon = await this.log.horizon();
    const { after } = await this.resources.change(webhookKind, refOf(webhook), ({ metadata }) => {
      const since = Math.max(timestampMs(present(sinceTime)), timestampMs(present(metadata?.createTime)));
      if (horizon && since <= horizon.storedAt) throw notKept(horizon.storedAt);
      return [create(pb.WebhookReplayRequestedSchema, { sinceTime })];
    });
    return { webhook: await this.viewOf(after) };
  }

  private async specOf({
    metadata,
    url,
    kinds,
    types,
    retryFor,
    disabled,
  }: pb.Webhook): Promise<pb.WebhookSpec> {
    const chosen = { url, kinds, types, retryFor, disabled };
    const spec = create(pb.WebhookSpecSchema, { ...chosen, ...(await this.clearances.caller()) });
    webhooks.checkSpec(spec);
    selectionOf(refOf(metadata).atespace, spec);
    try {
      if (!disabled) checkAddress(this.dialer, url);
    } catch (error) {
      const message = `webhook.url: ${messageOf(error)}`;
      throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'EGRESS_ADDRESS_REFUSED', message });
    }
    return spec;
  }

  private viewOf(webhook: pb.WebhookRecord | undefined): Promise<pb.Webhook> {
    return this.notes.withStatus(webhookView(present(webhook)));
  }

  private async remove(target: Target): Promise<pb.WebhookRecord> {
    const { before } = await this.resources.change(webhookKind, target, () => [
      create(pb.WebhookDeletedSchema),
    ]);
    // The event sets this off too; a caller expects to find it done.
    await this.store.destroy({ kind: webhookKind, identity: identityOf(before) });
    return before;
  }

  /** Pending ones count, so of two that race for the last place, at most one gets it. */
  private async refusalOfOneMore(
    atespace: string,
    pending?: pb.WebhookRecord,
  ): Promise<TorporError | undefined> {
    let others = 0;
    const subjects = subjectsMatching({ kind: webhookKind.name, atespace, name: '' });
    await this.state.each(subjects, this.background.signal, (entry) => {
      const { state, uid } = commitJsonOf(entry);
      if (state && uid !== pending?.metadata?.uid) others++;
    });
    return others < webhooks.limitPerAtespace ? undefined : webhooks.tooMany(atespace);
  }
}

const notKept = (until: number): TorporError =>
  new TorporError({
    code: 'OUT_OF_RANGE',
    reason: 'HISTORY_TRIMMED',
    message: `Events up to ${new Date(until).toISOString()} are no longer kept. Give a later time.`,
  });
