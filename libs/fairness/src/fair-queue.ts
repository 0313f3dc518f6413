import { present } from '#domain';

export type Holder = { atespace: string; uid: string };

type Place = { displace(): void };
type Share = { size: number; byActor: Map<string, Place[]> };

/**
 * A bounded number of places. When all are taken, a newcomer gets the newest place of whoever holds most, if
 * that evens things out: first among atespaces, then among the actors of its own.
 */
export class FairQueue {
  private readonly byAtespace = new Map<string, Share>();
  private size = 0;

  constructor(private readonly limit: number) {}

  /** Gives the function that frees the place, or undefined if there is none to be had. */
  enter(holder: Holder, onDisplaced: () => void): (() => void) | undefined {
    if (this.size >= this.limit) {
      const victim = this.victimFor(holder);
      if (!victim) return undefined;
      victim.displace();
    }
    const share = this.byAtespace.get(holder.atespace) ?? { size: 0, byActor: new Map<string, Place[]>() };
    const places = share.byActor.get(holder.uid) ?? [];
    const leave = (): void => {
      const index = places.indexOf(place);
      if (index < 0) return;
      places.splice(index, 1);
      this.size--;
      if (places.length === 0) share.byActor.delete(holder.uid);
      if (--share.size === 0) this.byAtespace.delete(holder.atespace);
    };
    const place: Place = {
      displace: () => {
        leave();
        onDisplaced();
      },
    };
    places.push(place);
    share.byActor.set(holder.uid, places);
    this.byAtespace.set(holder.atespace, share);
    share.size++;
    this.size++;
    return leave;
  }

  private victimFor({ atespace, uid }: Holder): Place | undefined {
    const own = this.byAtespace.get(atespace);
    const largest = largestOf(this.byAtespace.values(), ({ size }) => size);
    if (largest && largest.size > (own?.size ?? 0) + 1) return longestIn(largest).at(-1);
    if (!own) return undefined;
    const longest = longestIn(own);
    return longest.length > (own.byActor.get(uid)?.length ?? 0) + 1 ? longest.at(-1) : undefined;
  }
}

const longestIn = ({ byActor }: Share): Place[] =>
  present(largestOf(byActor.values(), ({ length }) => length));

/** The latest of equals. */
function largestOf<Item>(items: Iterable<Item>, sizeOf: (item: Item) => number): Item | undefined {
  let largest: Item | undefined;
  for (const item of items) if (largest === undefined || sizeOf(item) >= sizeOf(largest)) largest = item;
  return largest;
}
