import { present } from '#domain';
import type { Evictable } from '#protocol';

export type Candidate = Evictable & { worker: string };

export type Demand = {
  /** The atespace of each waiter that needs an eviction, in the order of their turns. */
  waiters: string[];
  /** How long the first has waited. */
  waitedMs: number;
  /** How many slots each atespace has on the workers in question. */
  held: ReadonlyMap<string, number>;
};

/** How long a waiter lets actors at work alone, in the hope that one falls idle. */
const sparesBusyMs = 1000;
/** Idle for this long, an actor makes way for anyone. */
const restedMs = 2000;

const atespaceOf = ({ actor }: Candidate): string => present(actor).atespace;

/**
 * At most one for each waiter, longest idle first. An actor that is in use makes way only for its own atespace
 * or for one that has fewer slots, so a flood of wakes cannot turn out those who have less.
 */
export function chooseVictims(candidates: Candidate[], { waiters, waitedMs, held }: Demand): Candidate[] {
  const left = candidates
    .filter(({ idleMs }) => idleMs > 0 || waitedMs > sparesBusyMs)
    .sort((a, b) => b.idleMs - a.idleMs);
  const slots = new Map(held);
  const slotsOf = (atespace: string): number => slots.get(atespace) ?? 0;
  const victims: Candidate[] = [];
  const unserved = new Set<string>();
  for (const waiter of waiters) {
    if (unserved.has(waiter)) continue;
    const index = left.findIndex(
      (candidate) =>
        candidate.idleMs >= restedMs ||
        atespaceOf(candidate) === waiter ||
        slotsOf(atespaceOf(candidate)) > slotsOf(waiter),
    );
    const [victim] = index < 0 ? [] : left.splice(index, 1);
    if (!victim) {
      unserved.add(waiter);
      continue;
    }
    victims.push(victim);
    slots.set(atespaceOf(victim), slotsOf(atespaceOf(victim)) - 1);
    slots.set(waiter, slotsOf(waiter) + 1);
  }
  return victims;
}
