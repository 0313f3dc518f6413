import { setImmediate as nextTurn } from 'node:timers/promises';

/**
 * Lets all who ask for the same work in one turn of the event loop share one run of it. Unlike a `SingleFlight`,
 * that run begins after each of them asked, so a read that is shared is as current as one of their own.
 */
export class SharedTurn<Result> {
  private readonly coming = new Map<string, Promise<Result>>();
  private turn?: Promise<void>;

  run(key: string, work: () => Promise<Result>): Promise<Result> {
    this.turn ??= nextTurn().then(() => {
      this.turn = undefined;
      this.coming.clear();
    });
    const result = this.coming.get(key) ?? this.turn.then(work);
    this.coming.set(key, result);
    return result;
  }
}
