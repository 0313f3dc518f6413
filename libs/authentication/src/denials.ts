import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Denial } from '#access';
import { Audit, type Deed } from '#audit';
import { endsWithin } from '#concurrency';
import { hasCode } from '#errors';
import { RateLimiter } from '#rate-limit';
import { loggerFor } from '#telemetry';
import { anonymousPrincipal } from './principals.js';

export type Attempt = Pick<Deed, 'action' | 'resource' | 'resourceRef' | 'atespace'> & {
  /** Empty if the caller is not known. */
  principal: string;
  source: string;
  method?: string;
};

const log = loggerFor('access');
const summaryAfterMs = 10_000;
const longestWaitMs = 2000;

/** The right that a denied caller lacked, as metadata of an entry. */
export const lackOf = (error: unknown): Record<string, string> =>
  error instanceof Denial ? { lacks: `${error.permission.verb} ${error.permission.resource}` } : {};

/** Brings denials to the audit record. Of a flood it records the beginning, and then how many it left out. */
@Injectable()
export class Denials implements OnModuleDestroy {
  private readonly ofStrangers = new RateLimiter({ name: 'denials', perSecond: 5, burst: 200 });
  private readonly ofUsers = new RateLimiter({ name: 'denials', perSecond: 50, burst: 1000 });
  private readonly leftOut = new Map<string, number>();
  private summary: NodeJS.Timeout | undefined;

  constructor(private readonly audit: Audit) {}

  /** Ignores any other error, and never fails: the caller is denied all the same. */
  async note(error: unknown, { source, method, ...attempt }: Attempt): Promise<void> {
    if (!hasCode(error, 'UNAUTHENTICATED', 'PERMISSION_DENIED')) return;
    const principal = attempt.principal || anonymousPrincipal;
    try {
      (attempt.principal ? this.ofUsers : this.ofStrangers).take(principal);
    } catch {
      this.leftOut.set(principal, (this.leftOut.get(principal) ?? 0) + 1);
      this.summary ??= setTimeout(() => this.summarize(), summaryAfterMs);
      return;
    }
    const metadata = { reason: error.reason, source, ...(method && { method }), ...lackOf(error) };
    await this.record({ ...attempt, principal, outcome: 'denied', message: error.message, metadata });
  }

  onModuleDestroy(): Promise<void> {
    return this.summarize();
  }

  private async summarize(): Promise<void> {
    clearTimeout(this.summary);
    this.summary = undefined;
    const deeds = [...this.leftOut].map(
      ([principal, count]): Deed => ({
        action: 'flood',
        resource: 'audit',
        principal,
        outcome: 'denied',
        message: `${count} more denials came too fast to be recorded one by one.`,
        metadata: { count: String(count) },
      }),
    );
    this.leftOut.clear();
    await Promise.all(deeds.map((deed) => this.record(deed)));
  }

  private async record(deed: Deed): Promise<void> {
    const recording = this.audit
      .record(deed)
      .catch((err: unknown) => log.warn({ err }, 'A denial is missing from the audit record'));
    await endsWithin(recording, longestWaitMs);
  }
}
