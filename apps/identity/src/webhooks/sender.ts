import { timestampDate } from '@bufbuild/protobuf/wkt';
import type { Limit } from 'p-limit';
import { backoff, endsWithin, pause, unlessAborted } from '#concurrency';
import { atespaceOwnedKinds, formatRef, type Identity, identityOf, present } from '#domain';
import { hasCode, messageOf, TorporError } from '#errors';
import type { LogEntry } from '#event-store';
import type { Turns } from '#fairness';
import type { WebhookRecord, WebhookSpec } from '#protocol';
import { Selection } from '#public-events';
import { loggerFor } from '#telemetry';
import { Backlog, type Lane } from './backlog.js';
import { Courier, type CourierParts } from './courier.js';
import { tallied, waitAfter } from './retry-policy.js';
import { creationOf, firstPositionOf } from './starting-points.js';

export type SenderParts = CourierParts & {
  /** Shared by all webhooks: the attempts under way, and the reading of the log. */
  turns: Turns;
  reading: Limit;
  /** The sequence up to which every sender has been told of its messages. */
  noticedThrough(): number;
};

const log = loggerFor('webhooks');
const attemptsAtOnce = 8;
const saveDelayMs = 1000;
/** So that the stored position of a quiet webhook does not fall behind the horizon. */
const quietSaveMs = 10 * 60_000;
const lastSaveLimitMs = 2000;

export const selectionOf = (atespace: string, { kinds, types }: WebhookSpec): Selection =>
  new Selection({ atespace, kinds, types }, atespaceOwnedKinds);

/** Sends one webhook its events until the signal aborts. A quiet one does no work. */
export class Sender {
  private readonly identity: Identity;
  private readonly courier: Courier;
  private readonly backlog: Backlog;
  private isLoaded = false;
  private busy = 0;
  private saveAt = Number.POSITIVE_INFINITY;
  private quietSaveAt = 0;
  private ring = (): void => {};

  /** It is told of the messages after `end`. */
  constructor(
    private webhook: WebhookRecord,
    end: number,
    private readonly parts: SenderParts,
    private readonly signal: AbortSignal,
  ) {
    this.identity = identityOf(webhook);
    this.courier = new Courier(this.identity, parts, signal);
    const selection = selectionOf(this.identity.atespace, present(webhook.spec));
    this.backlog = new Backlog(parts.log, selection, end, (horizon) => this.courier.reportGap(horizon));
    signal.addEventListener('abort', () => this.ring(), { once: true });
  }

  notice(entry: LogEntry): void {
    if (this.backlog.notice(entry)) this.ring();
  }

  change(webhook: WebhookRecord): void {
    this.webhook = webhook;
    this.backlog.selection = selectionOf(this.identity.atespace, present(webhook.spec));
    for (const lane of this.backlog.lanes.values()) lane.dueAt = 0;
    this.ring();
  }

  async run(): Promise<void> {
    for (let failures = 0; !this.signal.aborted; ) {
      try {
        const rung = new Promise<void>((resolve) => {
          this.ring = resolve;
        });
        await unlessAborted(this.step(), this.signal);
        failures = 0;
        await endsWithin(rung, this.idleMs());
      } catch (err) {
        if (this.signal.aborted) break;
        this.warn(err);
        await pause(backoff(failures++, 500, 30_000), this.signal).catch(() => {});
      }
    }
    // Without it, a few events are sent again.
    if (this.isLoaded && Number.isFinite(this.saveAt))
      await endsWithin(this.save(), lastSaveLimitMs).catch(() => {});
  }

  private get awaitsReplay(): boolean {
    return this.courier.tally.replays < this.webhook.replays;
  }

  private async step(): Promise<void> {
    const { backlog, parts } = this;
    if (!this.isLoaded) await parts.reading(() => this.load());
    if (this.awaitsReplay && this.busy === 0) await this.replay();
    if (backlog.canFill) {
      await parts.reading(() => backlog.fill());
      this.saveSoon();
    }
    this.signal.throwIfAborted();
    const now = performance.now();
    for (const lane of this.waitingLanes().slice(0, attemptsAtOnce - this.busy))
      if (lane.dueAt <= now) this.begin(lane);
    if (now >= this.quietSaveAt) {
      this.quietSaveAt = now + backoff(0, quietSaveMs, quietSaveMs);
      if (backlog.passTo(parts.noticedThrough())) this.saveSoon();
    }
    if (now >= this.saveAt) await this.save();
  }

  /** Those that may have a turn, the longest due first. A replay waits for the attempts under way, to keep the order. */
  private waitingLanes(): Lane[] {
    if (this.awaitsReplay || this.busy === attemptsAtOnce) return [];
    return [...this.backlog.lanes.values()].filter(({ isBusy }) => !isBusy).sort((a, b) => a.dueAt - b.dueAt);
  }

  private idleMs(): number {
    if (this.backlog.canFill) return 0;
    const dueAt = this.waitingLanes()[0]?.dueAt ?? Number.POSITIVE_INFINITY;
    return Math.max(0, Math.min(dueAt, this.saveAt, this.quietSaveAt) - performance.now());
  }

  private begin(lane: Lane): void {
    lane.isBusy = true;
    this.busy++;
    this.parts.turns.add(this.identity.atespace, async () => {
      if (this.signal.aborted) return;
      const { webhook } = this;
      const waitMs = await this.courier
        .serve(lane, this.backlog)
        .catch((error) => this.waitAfterFault(lane, error));
      lane.dueAt = performance.now() + (webhook === this.webhook ? waitMs : 0);
      lane.isBusy = false;
      this.busy--;
      this.saveSoon();
      this.ring();
    });
  }

  /** A fault of Torpor's own shows as a failure, but gives no event up. */
  private waitAfterFault(lane: Lane, error: unknown): number {
    if (this.signal.aborted || hasCode(error, 'NOT_FOUND', 'ABORTED')) return waitAfter(1);
    this.warn(error);
    const { reason, message } =
      error instanceof TorporError ? error : { reason: 'INTERNAL', message: 'Torpor failed.' };
    this.courier.tally = tallied(this.courier.tally, { time: Date.now(), httpStatus: 0, reason, message });
    return waitAfter(++lane.attempts);
  }

  private async load(): Promise<void> {
    this.signal.throwIfAborted();
    const stored = await this.parts.notes.progress(this.identity.uid);
    const { cursor, lanes, ...tally } = stored ?? {
      ...this.courier.tally,
      replays: this.webhook.replays,
      cursor: await firstPositionOf(this.parts.log, this.identity),
      lanes: [],
    };
    await this.backlog.restore({ cursor, lanes });
    this.courier.tally = tally;
    this.isLoaded = true;
    if (!stored) this.saveAt = 0;
  }

  private async replay(): Promise<void> {
    const { log, notes } = this.parts;
    const { replays, replaySinceTime } = this.webhook;
    const asked = await log.sequenceBefore(timestampDate(present(replaySinceTime)));
    const cursor = Math.min(this.backlog.floor, Math.max(asked, await creationOf(log, this.identity)));
    this.backlog.rewind(cursor, this.parts.noticedThrough());
    await notes.dropFailures(this.identity.uid, ({ sequence }) => sequence > cursor);
    this.courier.tally.replays = replays;
    this.saveAt = 0;
  }

  private saveSoon(): void {
    this.saveAt = Math.min(this.saveAt, performance.now() + saveDelayMs);
  }

  private async save(): Promise<void> {
    this.saveAt = Number.POSITIVE_INFINITY;
    try {
      await this.parts.notes.save(this.identity.uid, { ...this.courier.tally, ...this.backlog.position });
    } catch (error) {
      this.saveSoon();
      throw error;
    }
  }

  private warn(err: unknown): void {
    log.warn(
      { err },
      `Sending to the webhook ${formatRef(this.identity)} failed, and goes on: ${messageOf(err)}`,
    );
  }
}
