import { Controller } from '@nestjs/common';
import { resourceOfKind } from '#access';
import { identityOf, refOf, webhookKind, webhookView } from '#domain';
import { EventLog, Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, webhookListing } from '#projections';
import * as pb from '#protocol';
import { eventsIn } from '#public-events';
import { attemptView, DeliveryNotes, type GivenUp, messageOfFailure } from '#webhook-deliveries';
import { currentAccess } from '../access/current-call.js';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const { getWebhook, listWebhooks, listWebhookFailures, ...commands } = pb.WebhookService.method;

@Controller()
@Forwards(...Object.values(commands))
export class WebhooksController {
  private readonly notes: DeliveryNotes;

  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly log: EventLog,
  ) {
    this.notes = new DeliveryNotes(log);
  }

  @Handles(getWebhook)
  async get({ webhook }: pb.GetWebhookRequest): Promise<Reply<typeof getWebhook>> {
    const record = await this.resources.get(webhookKind, refOf(webhook));
    return { webhook: await this.notes.withStatus(webhookView(record)) };
  }

  @Handles(listWebhooks)
  async list(request: pb.ListWebhooksRequest): Promise<Reply<typeof listWebhooks>> {
    const page = await paged(request, (query) => this.catalog.page(webhookListing, query), webhookView);
    const webhooks = await Promise.all(page.items.map((webhook) => this.notes.withStatus(webhook)));
    return { webhooks, nextPageToken: page.nextPageToken };
  }

  @Handles(listWebhookFailures)
  async listFailures({ webhook }: pb.ListWebhookFailuresRequest): Promise<Reply<typeof listWebhookFailures>> {
    const { uid } = identityOf(await this.resources.get(webhookKind, refOf(webhook)));
    const failures = (await this.notes.failures(uid)).map(async (failure) => ({
      id: failure.id,
      event: await this.eventOf(failure),
      attempts: failure.attempts,
      lastAttempt: attemptView(failure.lastAttempt),
    }));
    return { failures: await Promise.all(failures) };
  }

  /** The caller may see less than the webhook's owner. */
  private async eventOf(failure: GivenUp): Promise<pb.LoggedEvent | undefined> {
    const entry = await messageOfFailure(this.log, failure);
    const event = entry && eventsIn(entry)[failure.index ?? 0];
    if (!event) return undefined;
    const permission = {
      verb: 'watch',
      resource: resourceOfKind(event.kind),
      atespace: event.atespace,
    } as const;
    return (await currentAccess().may(permission)) ? { ...event, data: undefined } : undefined;
  }
}
