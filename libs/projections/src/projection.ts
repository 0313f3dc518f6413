import type { EntityName } from '@mikro-orm/core';
import type { EntityManager } from '@mikro-orm/postgresql';
import type { Kind } from '#domain';
import { type Commit, decodeCommit, type LogEntry, parseSubject } from '#event-store';

/** Turns the log into the rows of some tables. */
export interface Projection {
  name: string;
  /** Emptied when the projection starts over. */
  entities: EntityName<object>[];
  kinds: readonly Kind[];
  /** Gets one kind's commits in the log's order, within the transaction that moves the checkpoint. */
  apply(em: EntityManager, kind: Kind, commits: Commit[]): Promise<void>;
}

/** A commit carries the whole state, so of several with one key only the last matters. */
export const lastOfEach = (commits: Commit[], keyOf: (commit: Commit) => string): Commit[] => [
  ...new Map(commits.map((commit) => [keyOf(commit), commit])).values(),
];

export async function applyBatch(
  projection: Projection,
  em: EntityManager,
  batch: LogEntry[],
): Promise<void> {
  for (const kind of projection.kinds) {
    const entries = batch.filter(({ subject }) => parseSubject(subject).kind === kind.name);
    const commits = entries.map((entry) => decodeCommit(kind, entry));
    if (commits.length > 0) await projection.apply(em, kind, commits);
  }
}
