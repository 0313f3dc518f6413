import { timestampMs } from '@bufbuild/protobuf/wkt';
import type { LoggedEvent } from '#protocol/public';
import { goldenAtespace, type Ref, refOf } from '../../format.js';

export type Happening = {
  sequence: bigint;
  time: number;
  actor: Ref;
  what: 'woke' | 'slept' | 'paused' | 'crashed';
  /** For a wake whose start was seen. */
  tookMs?: number;
};

export type Wake = { time: number; tookMs: number };

export const windowMs = 10 * 60_000;
const mostWakes = 20_000;
const mostHappenings = 9;

const outcomes: Record<string, Happening['what'] | undefined> = {
  ActorResumed: 'woke',
  ActorSuspended: 'slept',
  ActorPaused: 'paused',
  ActorCrashed: 'crashed',
};

export const activityTypes = [
  ...Object.keys(outcomes),
  'ActorResumeStarted',
  'ActorResumeAborted',
  'ActorDeleted',
];

/** The boot that builds a template's golden snapshot is nobody's wake. */
const isActivity = ({ type, atespace }: LoggedEvent): boolean =>
  activityTypes.includes(type) && atespace !== goldenAtespace;

/** What actors have done lately, folded from their events. One that comes twice counts once. */
export class Activity {
  /** Oldest first. */
  wakes: Wake[] = [];
  /** Newest first. */
  happenings: Happening[] = [];
  private readonly wakeStarts = new Map<string, number>();
  private lastSequence = 0n;

  /** One command's events share a sequence, and must be given together. */
  add(events: LoggedEvent[]): void {
    const known = this.lastSequence;
    for (const event of events) if (event.sequence > known && isActivity(event)) this.fold(event);
    const oldest = (this.wakes.at(-1)?.time ?? 0) - windowMs;
    this.wakes = this.wakes.filter(({ time }) => time >= oldest).slice(-mostWakes);
  }

  private fold(event: LoggedEvent): void {
    const { sequence, uid, type } = event;
    const time = event.time ? timestampMs(event.time) : 0;
    const start = this.wakeStarts.get(uid);
    this.lastSequence = sequence;
    if (type === 'ActorResumeStarted') this.wakeStarts.set(uid, time);
    else this.wakeStarts.delete(uid);
    const what = outcomes[type];
    if (!what) return;
    // Two services may have written the two times, each by its own clock.
    const tookMs = what === 'woke' && start !== undefined ? Math.max(0, time - start) : undefined;
    if (tookMs !== undefined) this.wakes.push({ time, tookMs });
    const happening = { sequence, time, actor: refOf(event), what, tookMs };
    this.happenings = [happening, ...this.happenings].slice(0, mostHappenings);
  }
}

/** By nearest rank, so it is always a time that some wake took. */
export function percentile(wakes: Wake[], percent: number): number | undefined {
  const sorted = wakes.map(({ tookMs }) => tookMs).sort((a, b) => a - b);
  return sorted[Math.ceil((sorted.length * percent) / 100) - 1];
}
