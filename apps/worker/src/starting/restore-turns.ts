import { availableParallelism } from 'node:os';
import { Turns } from '#fairness';
import type { Instance } from '../instances/instance.js';

/** One atespace gets half of them at most, which keeps the cores busy while some restores wait for the disk. */
const turnsPerCore = 3;

/** Caps the restores under way, so that in a burst the first ones end early, and no atespace waits for another's. */
export class RestoreTurns {
  private readonly turns: Turns;

  constructor(limit = turnsPerCore * availableParallelism()) {
    this.turns = new Turns(limit);
  }

  /** An instance that ends while it waits gives up its place. */
  run<Result>(
    { actor, signal }: Pick<Instance, 'actor' | 'signal'>,
    restore: () => Promise<Result>,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const withdraw = this.turns.add(actor.atespace, () => restore().then(resolve, reject));
      signal.addEventListener('abort', () => withdraw() && reject(signal.reason), { once: true });
    });
  }
}
