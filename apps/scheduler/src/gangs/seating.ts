import { present } from '#domain';

export type Amount = { slots: number; cpu: number; memory: number };

/** A member that needs room. */
export type Guest = {
  needs: Amount;
  /** Those that suit it, in tiers from the best down. Guests that need the same share this list. */
  workers: string[][];
  preferred?: string;
};

/** `wanted` of the guests need a seat, and earlier ones are preferred. */
export type Party<Each extends Guest> = { wanted: number; guests: Each[] };

export const nothing: Amount = { slots: 0, cpu: 0, memory: 0 };

export const plus = (one: Amount, other: Amount, times = 1): Amount => ({
  slots: one.slots + times * other.slots,
  cpu: one.cpu + times * other.cpu,
  memory: one.memory + times * other.memory,
});

export const minus = (one: Amount, other: Amount): Amount => plus(one, other, -1);

/** What is not asked for may be overdrawn. */
export const covers = (room: Amount, { slots, cpu, memory }: Amount): boolean =>
  slots <= room.slots && (cpu === 0 || cpu <= room.cpu) && (memory === 0 || memory <= room.memory);

/** How many seated guests one seating may try to move, which bounds its time. */
const moveLimit = 20_000;

/**
 * Gives a worker to as many of the wanted guests as it can, the largest first. One that finds no room has others
 * move on, so where slots alone are short, a choosy role is never left out for one that could have gone elsewhere.
 * Guests spread over the room that is `free` before they take what is only `obtainable`.
 */
export function seat<Each extends Guest>(
  parties: Party<Each>[],
  obtainable: ReadonlyMap<string, Amount>,
  free: ReadonlyMap<string, Amount> = obtainable,
): Map<Each, string> {
  const seats = new Map<Each, string>();
  const tables = new Map([...obtainable].map(([name, room]) => [name, { room, guests: new Set<Each>() }]));
  const tableAt = (worker: string): { room: Amount; guests: Set<Each> } => present(tables.get(worker));
  const freeAt = (worker: string): Amount =>
    minus(present(free.get(worker)), minus(present(obtainable.get(worker)), tableAt(worker).room));
  let moves = 0;

  function sit(guest: Each, worker: string): true {
    const [from, to] = [tables.get(seats.get(guest) ?? ''), tableAt(worker)];
    if (from?.guests.delete(guest)) from.room = plus(from.room, guest.needs);
    to.guests.add(guest);
    to.room = minus(to.room, guest.needs);
    seats.set(guest, worker);
    return true;
  }

  function bestFor({ workers, needs, preferred }: Each, closed: Set<string>): string | undefined {
    for (const roomAt of [freeAt, (worker: string): Amount => tableAt(worker).room]) {
      for (const tier of workers) {
        const open = tier.filter((worker) => !closed.has(worker) && covers(roomAt(worker), needs));
        if (preferred && open.includes(preferred)) return preferred;
        if (open.length > 0)
          return open.reduce((best, each) => (roomAt(each).slots > roomAt(best).slots ? each : best));
      }
    }
    return undefined;
  }

  function admit(guest: Each, closed: Set<string>): boolean {
    const best = bestFor(guest, closed);
    if (best !== undefined) return sit(guest, best);
    const full = guest.workers.flat().filter((worker) => !closed.has(worker));
    for (const worker of full) closed.add(worker);
    for (const worker of full) {
      const table = tableAt(worker);
      for (const other of [...table.guests]) {
        // Its like has no choice that it lacks.
        if (other.workers === guest.workers || ++moves > moveLimit) continue;
        if (admit(other, closed) && covers(table.room, guest.needs)) return sit(guest, worker);
      }
    }
    return false;
  }

  const sizeOf = ({ guests }: Party<Each>): Amount => guests[0]?.needs ?? nothing;
  const largestFirst = parties.toSorted(
    (one, other) => sizeOf(other).memory - sizeOf(one).memory || sizeOf(other).cpu - sizeOf(one).cpu,
  );
  for (const { wanted, guests } of largestFirst) {
    const hopeless = new Set<string[][]>();
    let seated = 0;
    for (const guest of guests) {
      if (seated >= wanted || hopeless.has(guest.workers)) continue;
      if (admit(guest, new Set())) seated++;
      else hopeless.add(guest.workers);
    }
  }
  return seats;
}
