import { present } from '#domain';

type Job = () => Promise<void>;
type Line = { atespace: string; running: number; waiting: Set<Job> };

/**
 * Runs a bounded number of jobs at once. The atespace with the fewest running goes next, and none takes a turn
 * unless it holds fewer than are free, so jobs that hang in one atespace leave turns for the others.
 */
export class Turns {
  private readonly lines = new Map<string, Line>();

  constructor(private free: number) {}

  /** The job must not fail. The result withdraws it if it has not begun, and says whether it did. */
  add(atespace: string, job: Job): () => boolean {
    const line = this.lines.get(atespace) ?? { atespace, running: 0, waiting: new Set<Job>() };
    this.lines.set(atespace, line);
    line.waiting.add(job);
    this.advance();
    return () => line.waiting.delete(job);
  }

  waitingIn(atespace: string): number {
    return this.lines.get(atespace)?.waiting.size ?? 0;
  }

  private advance(): void {
    for (let line = this.nextLine(); line; line = this.nextLine()) void this.runFirst(line);
  }

  private nextLine(): Line | undefined {
    let next: Line | undefined;
    for (const [atespace, line] of this.lines) {
      if (line.waiting.size > 0 && line.running < Math.min(this.free, next?.running ?? this.free))
        next = line;
      else if (line.waiting.size === 0 && line.running === 0) this.lines.delete(atespace);
    }
    return next;
  }

  private async runFirst(line: Line): Promise<void> {
    const job = present(line.waiting.values().next().value);
    line.waiting.delete(job);
    line.running++;
    this.free--;
    await job();
    line.running--;
    this.free++;
    // Among equals, whoever has just had a turn comes last.
    this.lines.delete(line.atespace);
    this.lines.set(line.atespace, line);
    this.advance();
  }
}
