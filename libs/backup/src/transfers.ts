import { backoff, pause } from '#concurrency';
import { hasCode, TorporError } from '#errors';
import { mapAhead } from '#snapshots';

/** Passes on the pieces of an object, and reports their progress. */
export type Meter = (pieces: AsyncIterable<Uint8Array>) => AsyncGenerator<Uint8Array>;

const transfersAtOnce = 4;
const attemptLimit = 5;

/** Moves a few objects at once, each with a few attempts, and gives the results in order. */
export function transferEach<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  { signal, advance }: { signal: AbortSignal; advance(bytes: number): void },
  transfer: (item: Item, metered: Meter) => Promise<Result>,
): AsyncGenerator<Result> {
  return mapAhead(items, transfersAtOnce, async (item) => {
    const metered = meter(advance);
    for (let attempt = 1; ; attempt++) {
      signal.throwIfAborted();
      try {
        return await transfer(item, metered);
      } catch (error) {
        // A download that breaks off fails with its socket's own error.
        const mayPass = hasCode(error, 'UNAVAILABLE') || !(error instanceof TorporError);
        if (!mayPass || attempt === attemptLimit) throw error;
        await pause(backoff(attempt, 250, 5000), signal);
      }
    }
  });
}

export async function drain(items: AsyncIterable<unknown>): Promise<void> {
  for await (const _ of items);
}

/** Reports each byte once, however often it is sent. */
function meter(advance: (bytes: number) => void): Meter {
  let reported = 0;
  return async function* (pieces) {
    let seen = 0;
    for await (const piece of pieces) {
      seen += piece.length;
      advance(Math.max(0, seen - reported));
      reported = Math.max(reported, seen);
      yield piece;
    }
  };
}
