import { atespace, type Commit } from '../history/records.js';

/** The commits of the run's own actors or tags. */
export const commitsOf = (log: Commit[], ...kinds: ('actor' | 'tag')[]): Commit[] =>
  log.filter((commit) => commit.atespace === atespace && kinds.some((kind) => kind === commit.kind));

/** Such as RUNNING. Also PENDING before a creation is confirmed, GONE after a deletion, and READY for a tag. */
export function stateAfter({ state }: Commit): string {
  if (!state) return 'GONE';
  if (state.pending) return 'PENDING';
  return String(state.state ?? 'READY').replace('ACTOR_STATE_', '');
}

export const isTransitional = (commit: Commit): boolean =>
  !['RUNNING', 'SUSPENDED', 'PAUSED', 'CRASHED', 'READY', 'GONE'].includes(stateAfter(commit));

export const hasEvent = ({ events }: Commit, type: string): boolean =>
  events.some((event) => event.type === type);

/** The last commit of each actor and tag that exists at a point of the log. */
export function standingAt(log: Commit[], sequence: number): Commit[] {
  const earlier = commitsOf(log, 'actor', 'tag').filter((commit) => commit.sequence <= sequence);
  return [...new Map(earlier.map((commit) => [commit.uid, commit])).values()].filter(({ state }) => state);
}

export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    groups.set(keyOf(item), group);
    group.push(item);
  }
  return groups;
}

export const describe = ({ kind, name, uid }: Commit): string => `${kind} ${name} (${uid})`;
