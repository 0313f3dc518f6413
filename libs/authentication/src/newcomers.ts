import pLimit from 'p-limit';
import { Counts, pause } from '#concurrency';
import { TorporError } from '#errors';

const atOnce = 8;
/** With `atOnce`, this lets 160 bad credentials a second through. */
const penaltyMs = 50;
const longestWaitMs = 10_000;
const mostWaiting = 2048;
const mostWaitingFromOne = 256;

/** Bounds the look-ups of credentials that are not known to be good, which anyone can cause. */
export class Newcomers {
  private readonly turns = pLimit(atOnce);
  private readonly waiting = new Counts();
  private total = 0;

  /** Answers at once, but a refusal keeps its turn a little longer. */
  admit<Result>(
    source: string,
    lookUp: () => Promise<Result>,
    isRefusal: (result: Result) => boolean,
  ): Promise<Result> {
    if (this.total >= mostWaiting || this.waiting.of(source) >= mostWaitingFromOne)
      return Promise.reject(tooMany());
    this.count(source, 1);
    const since = performance.now();
    return new Promise((resolve, reject) => {
      void this.turns(async () => {
        const answer = performance.now() - since > longestWaitMs ? Promise.reject(tooMany()) : lookUp();
        answer.then(resolve, reject);
        if (await answer.then(isRefusal, () => true)) await pause(penaltyMs);
        this.count(source, -1);
      });
    });
  }

  private count(source: string, step: 1 | -1): void {
    this.waiting.add(source, step);
    this.total += step;
  }
}

const tooMany = (): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'TOO_MANY_NEW_CREDENTIALS',
    message: 'Too many credentials are waiting to be checked for the first time. Try again.',
  });
