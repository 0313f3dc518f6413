import { timestampMs } from '@bufbuild/protobuf/wkt';
import { SingleFlight } from '#concurrency';
import { type Identity, isSending, present, webhookKind, webhooks } from '#domain';
import type { Dialer } from '#egress';
import type { Failure } from '#errors';
import type { EventLog, Horizon, Resources } from '#event-store';
import { eventsIn } from '#public-events';
import { meter } from '#telemetry';
import type { DeliveryNotes, GivenUp, Tally } from '#webhook-deliveries';
import type { Backlog, Lane } from './backlog.js';
import type { Clearance, Clearances } from './clearances.js';
import { deliveryOf } from './cloud-events.js';
import { Endpoint } from './endpoint.js';
import { givesUp, ownerIsBlind, reasonToDisable, tallied, waitAfter } from './retry-policy.js';

export type CourierParts = {
  log: EventLog;
  resources: Resources;
  notes: DeliveryNotes;
  clearances: Clearances;
  dialer: Dialer;
};

const clearanceLifeMs = 1000;
/** For a lane of a webhook that is about to stop. */
const stoppingWaitMs = 1000;

const attempts = meter.createCounter('torpor.webhook.attempts', {
  description: 'Attempts to deliver an event to a webhook, by outcome: delivered, retried or given_up',
  unit: '{attempt}',
});

/** Makes one webhook's attempts, and keeps count of them. */
export class Courier {
  tally: Tally = { replays: 0, delivered: 0, givenUp: 0 };
  private cleared?: { clearance: Clearance; through: number; at: number };
  private readonly clearing = new SingleFlight<void>();
  private endpoint?: Endpoint;

  constructor(
    private readonly webhook: Identity,
    private readonly parts: CourierParts,
    private readonly signal: AbortSignal,
  ) {}

  /** Tries the first event of a lane, and gives the wait before the lane's next turn. */
  async serve(lane: Lane, backlog: Backlog): Promise<number> {
    const entry = await backlog.headOf(lane);
    if (!entry) return 0;
    const { webhook, keys, mayWatch } = await this.clearanceFor(entry.sequence);
    const spec = present(webhook.spec);
    if (!isSending(webhook)) return stoppingWaitMs;
    if (!backlog.selection.kinds.some(mayWatch)) return this.disable(ownerIsBlind(spec.owner), webhook);

    const [first, next] = [...eventsIn(entry).entries()].filter(
      ([index, { kind, type }]) => index >= lane.index && backlog.selection.has(kind, type) && mayWatch(kind),
    );
    if (first) {
      const [index, { time }] = first;
      const delivery = deliveryOf(entry, index);
      if (this.endpoint?.url !== spec.url)
        this.endpoint = new Endpoint(spec.url, this.parts.dialer, this.signal);
      const outcome = await this.endpoint.post(delivery, [...keys.values()]);
      this.tally = tallied(this.tally, outcome);
      if (!outcome.reason) attempts.add(1, { outcome: 'delivered' });
      else {
        lane.attempts++;
        const fatal = reasonToDisable(this.tally);
        const ageMs = Date.now() - timestampMs(present(time));
        const isOver = !fatal && givesUp(lane.attempts, ageMs, webhooks.retryForMs(spec));
        attempts.add(1, { outcome: isOver ? 'given_up' : 'retried' });
        if (fatal) return this.disable(fatal, webhook);
        if (!isOver) return waitAfter(lane.attempts, outcome.retryAfterMs);
        const { sequence } = entry;
        await this.giveUp({
          id: delivery.id,
          sequence,
          index,
          attempts: lane.attempts,
          lastAttempt: outcome,
        });
      }
    }
    if (next) Object.assign(lane, { index: next[0], attempts: 0 });
    else backlog.advance(lane, entry.sequence);
    return 0;
  }

  async reportGap({ sequence, storedAt }: Horizon): Promise<void> {
    const until = new Date(storedAt).toISOString();
    const message = `Events up to ${until} that were still to be sent are no longer kept.`;
    const lastAttempt = { time: Date.now(), httpStatus: 0, reason: 'HISTORY_TRIMMED', message };
    await this.parts.notes.addFailure(this.webhook.uid, {
      id: `gap_${sequence}`,
      sequence,
      attempts: 0,
      lastAttempt,
    });
  }

  private async giveUp(failure: GivenUp): Promise<void> {
    await this.parts.notes.addFailure(this.webhook.uid, failure);
    this.tally.givenUp++;
  }

  private async disable(why: Failure, found: Clearance['webhook']): Promise<number> {
    this.tally.failingSince = undefined;
    await this.parts.resources.changeIfPresent(webhookKind, this.webhook, (webhook) =>
      webhooks.disable(webhook, found, why),
    );
    this.cleared = undefined;
    return stoppingWaitMs;
  }

  /** Read after the message was written, so that no event is sent by a right, URL or secret that had ended before it. */
  private async clearanceFor(sequence: number): Promise<Clearance> {
    for (;;) {
      const { cleared } = this;
      if (cleared && cleared.through >= sequence && performance.now() - cleared.at < clearanceLifeMs)
        return cleared.clearance;
      this.signal.throwIfAborted();
      await this.clearing.run('', async () => {
        const through = await this.parts.log.lastSequence();
        const clearance = await this.parts.clearances.of(this.webhook, cleared?.clearance);
        this.cleared = { clearance, through, at: performance.now() };
      });
    }
  }
}
