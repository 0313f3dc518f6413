import { appendFileSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '#errors';

const fileLimit = 8 * 2 ** 20;
const shownPerWindow = 5;
const windowMs = 10_000;

/** A fatal line is left out: it is shown with the news that its process ended. */
function warningIn(line: string): string | undefined {
  if (!/"level":"(warn|error)"/.test(line)) return undefined;
  try {
    const { level, msg } = JSON.parse(line);
    return level === 'warn' || level === 'error' ? `${level}: ${String(msg).slice(0, 600)}` : undefined;
  } catch {
    return undefined;
  }
}

/** Keeps a child's output in a file and one predecessor, and shows a bounded share of its warnings. */
export class ChildLog {
  private size: number;
  private windowEnd = 0;
  private shownInWindow = 0;

  constructor(
    readonly path: string,
    private readonly show: (message: string) => void,
  ) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    this.size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  }

  write(line: string): void {
    try {
      this.append(`${line}\n`);
    } catch (error) {
      this.warn(`cannot write its log: ${messageOf(error)}`);
    }
    const warning = warningIn(line);
    if (warning) this.warn(warning);
  }

  private append(text: string): void {
    if (this.size >= fileLimit) {
      this.size = 0;
      renameSync(this.path, `${this.path}.1`);
    }
    appendFileSync(this.path, text, { mode: 0o600 });
    this.size += Buffer.byteLength(text);
  }

  private warn(message: string): void {
    if (performance.now() >= this.windowEnd) {
      this.windowEnd = performance.now() + windowMs;
      this.shownInWindow = 0;
    }
    if (this.shownInWindow < shownPerWindow) this.show(message);
    else if (this.shownInWindow === shownPerWindow) this.show(`more warnings are in ${this.path}`);
    this.shownInWindow++;
  }
}
