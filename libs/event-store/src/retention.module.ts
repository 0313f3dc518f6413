import { Injectable, Module, type OnApplicationBootstrap } from '@nestjs/common';
import { pause } from '#concurrency';
import { messageOf } from '#errors';
import { Background } from '#messaging';
import { readVariable } from '#service-host';
import { loggerFor } from '#telemetry';
import { EventLog } from './event-log.js';
import { Retention } from './retention.js';

const log = loggerFor('retention');
const millisecondsPer: Record<string, number> = { m: 60_000, h: 3_600_000, d: 86_400_000 };
/** A pass reads every resource's last message, so it is made only this often in a period of retention. */
const passesPerPeriod = 10;
const longestPauseMs = 24 * 3_600_000;

/** Undefined if history is kept for good. */
export function readRetentionMs(): number | undefined {
  const text = readVariable('TORPOR_HISTORY_RETENTION');
  const unitMs = millisecondsPer[text.slice(-1)];
  return unitMs && Number.parseInt(text, 10) * unitMs;
}

@Injectable()
class RetentionSchedule implements OnApplicationBootstrap {
  private readonly retentionMs = readRetentionMs();

  constructor(
    private readonly retention: Retention,
    private readonly events: EventLog,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    const { retentionMs } = this;
    if (!retentionMs) return;
    const intervalMs = Math.min(retentionMs / passesPerPeriod, longestPauseMs);
    this.background.keep('Trimming history', async (signal) => {
      // Counted from any replica's last pass, so that restarts neither put a pass off nor bring one on.
      const sinceLastMs = Date.now() - ((await this.events.horizon())?.movedAt ?? 0);
      if (sinceLastMs < intervalMs) return pause(Math.min(intervalMs - sinceLastMs, intervalMs), signal);
      await this.pass(new Date(Date.now() - retentionMs), signal);
      await pause(intervalMs, signal);
    });
  }

  private async pass(before: Date, signal: AbortSignal): Promise<void> {
    try {
      const { removed, heldBy } = await this.retention.trim(before, signal);
      if (removed > 0) log.info({ removed }, `Trimmed ${removed} messages from the log`);
      if (heldBy) log.warn({ heldBy }, `Old history is kept until its reader ${heldBy} catches up`);
    } catch (err) {
      signal.throwIfAborted();
      log.warn({ err }, `Trimming history failed, and is left to the next pass: ${messageOf(err)}`);
    }
  }
}

/** Trims the log's history in the background. */
@Module({ providers: [Retention, RetentionSchedule] })
export class RetentionModule {}
