import { Controller } from '@nestjs/common';
import {
  describe,
  type Identity,
  identityOf,
  preconditionFailed,
  present,
  refOf,
  webhookKind,
} from '#domain';
import { Dialer } from '#egress';
import { TorporError } from '#errors';
import { EventLog, parseSubject, Resources } from '#event-store';
import { currentPrincipal, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { RateLimiter } from '#rate-limit';
import {
  type Attempt,
  attemptView,
  DeliveryNotes,
  type GivenUp,
  messageOfFailure,
} from '#webhook-deliveries';
import { type Clearance, Clearances } from './clearances.js';
import { type Delivery, deliveryOf, pingOf } from './cloud-events.js';
import { Endpoint } from './endpoint.js';
import { ownerIsBlind } from './retry-policy.js';

const { pingWebhook, retryWebhookFailure, dismissWebhookFailure } = pb.WebhookService.method;

/** The attempts that a caller asks for. Any replica makes them, beside the webhook's ordered ones. */
@Controller()
export class AttemptsController {
  /** Each can hold a connection for 15 s. */
  private readonly rate = new RateLimiter({
    name: 'pings and retries of webhooks',
    perSecond: 5,
    burst: 100,
  });

  constructor(
    private readonly resources: Resources,
    private readonly log: EventLog,
    private readonly clearances: Clearances,
    private readonly notes: DeliveryNotes,
    private readonly dialer: Dialer,
  ) {}

  @Handles(pingWebhook)
  async ping({ webhook }: pb.PingWebhookRequest): Promise<Reply<typeof pingWebhook>> {
    const clearance = await this.clearances.of(refOf(webhook));
    const ping = pingOf(identityOf(clearance.webhook), currentPrincipal());
    return { attempt: attemptView(await this.post(ping, clearance)) };
  }

  @Handles(retryWebhookFailure)
  async retry({ webhook, id }: pb.RetryWebhookFailureRequest): Promise<Reply<typeof retryWebhookFailure>> {
    const clearance = await this.clearances.of(refOf(webhook));
    const identity = identityOf(clearance.webhook);
    const failure = await this.failureOf(identity, id);
    const entry = await messageOfFailure(this.log, failure);
    if (!entry) throw notKept(id);
    if (!clearance.mayWatch(parseSubject(entry.subject).kind))
      throw new TorporError(ownerIsBlind(present(clearance.webhook.spec).owner));
    const attempt = await this.post(deliveryOf(entry, present(failure.index)), clearance);
    if (attempt.reason)
      await this.notes.addFailure(identity.uid, {
        ...failure,
        attempts: failure.attempts + 1,
        lastAttempt: attempt,
      });
    else await this.notes.dropFailures(identity.uid, (each) => each.id === id);
    return { attempt: attemptView(attempt) };
  }

  @Handles(dismissWebhookFailure)
  async dismiss({ webhook, id }: pb.DismissWebhookFailureRequest): Promise<void> {
    const identity = identityOf(await this.resources.get(webhookKind, refOf(webhook)));
    await this.failureOf(identity, id);
    await this.notes.dropFailures(identity.uid, (each) => each.id === id);
  }

  private async failureOf(webhook: Identity, id: string): Promise<GivenUp> {
    const failure = (await this.notes.failures(webhook.uid)).find((each) => each.id === id);
    if (failure) return failure;
    throw new TorporError({
      code: 'NOT_FOUND',
      reason: 'NO_SUCH_FAILURE',
      message: `${JSON.stringify(id)} is not among the failed deliveries of the ${describe(webhookKind, webhook)}.`,
    });
  }

  private async post(delivery: Delivery, { webhook, keys }: Clearance): Promise<Attempt> {
    this.rate.take(identityOf(webhook).atespace);
    const done = new AbortController();
    const endpoint = new Endpoint(present(webhook.spec).url, this.dialer, done.signal);
    return endpoint.post(delivery, [...keys.values()]).finally(() => done.abort());
  }
}

const notKept = (id: string): TorporError =>
  preconditionFailed(
    'HISTORY_TRIMMED',
    `The log no longer has the event of ${id}, so it can only be dismissed.`,
  );
