import { create } from '@bufbuild/protobuf';
import pLimit from 'p-limit';
import { backoff, pause } from '#concurrency';
import { refOf } from '#domain';
import { messageOf } from '#errors';
import { type CheckedPart, CheckedPartSchema, type Finding, FindingSchema } from '#protocol';
import { type Comparison, type Difference, type Inquiry, keyOf, type Suspect } from './comparison.js';

export type Terms = { deep: boolean; settleMs: number; signal: AbortSignal };

export type Verdict = { part: CheckedPart; findings: Finding[] };

/** `seen` is what every look since that time has found. */
type Case = { suspect: Suspect; seen?: { difference: Difference; since: number } };

const findingLimit = 100;
const openCaseLimit = 10_000;
const looksAtOnce = 8;
/** How many settling times a resource gets to hold still for one. */
const patience = 3;

/** Runs one comparison, and tells its mismatches from its races: only a mismatch stays the same for long. */
export class Examination implements Inquiry {
  readonly deep: boolean;
  readonly signal: AbortSignal;
  private readonly settleMs: number;
  private readonly cases = new Map<string, Case>();
  private readonly findings: Finding[] = [];
  private readonly part: CheckedPart;
  private skipped = 0;

  constructor(
    private readonly comparison: Comparison,
    { deep, settleMs, signal }: Terms,
  ) {
    this.deep = deep;
    this.settleMs = settleMs;
    this.signal = signal;
    this.part = create(CheckedPartSchema, { name: comparison.part });
  }

  async run(): Promise<Verdict> {
    try {
      await this.comparison.run(this);
      await this.settle();
    } catch (error) {
      this.skip(messageOf(error));
    }
    if (this.skipped > 1) this.part.failure += ` (And ${this.skipped - 1} more.)`;
    return { part: this.part, findings: this.findings };
  }

  count(resources: number): void {
    this.part.examined += resources;
  }

  skip(why: string): void {
    if (this.skipped++ === 0) this.part.failure = why;
  }

  async suspect(suspect: Suspect): Promise<void> {
    this.cases.set(keyOf(suspect), { suspect });
    if (this.cases.size >= openCaseLimit) await this.settle();
  }

  private async settle(): Promise<void> {
    const limit = pLimit(looksAtOnce);
    const giveUpAt = performance.now() + patience * this.settleMs;
    for (let round = 0; this.cases.size > 0; round++) {
      const isLast = round >= patience && performance.now() > giveUpAt;
      await Promise.all([...this.cases.values()].map((open) => limit(() => this.lookAgain(open, isLast))));
      if (this.cases.size > 0) await pause(backoff(round, 50, this.settleMs / 4), this.signal);
    }
  }

  private async lookAgain(open: Case, isLast: boolean): Promise<void> {
    this.signal.throwIfAborted();
    const key = keyOf(open.suspect);
    const start = performance.now();
    const found = await open.suspect.look().catch((error: unknown) => this.skip(messageOf(error)));
    if (found && found !== 'moved') {
      if (found.difference !== open.seen?.difference.difference)
        open.seen = { difference: found, since: performance.now() };
      else if (start - open.seen.since >= this.settleMs) return this.report(open.suspect, found);
    }
    if (found && isLast) this.skip(`The ${key.trim()} changed whenever it was looked at. Check again.`);
    if (!found || isLast) this.cases.delete(key);
  }

  private report(suspect: Suspect, difference: Difference): void {
    this.cases.delete(keyOf(suspect));
    if (++this.part.mismatches > findingLimit) return;
    const { kind, ref } = suspect;
    this.findings.push(create(FindingSchema, { part: this.part.name, kind, ...refOf(ref), ...difference }));
  }
}
