import type { EntityName } from '@mikro-orm/core';
import type { EntityManager, Knex } from '@mikro-orm/postgresql';
import { type Kind, present } from '#domain';
import { type Commit, type LogEntry, parseSubject, sharedCommit } from '#event-store';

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
  const kinds = batch.map(({ subject }) => parseSubject(subject).kind);
  for (const kind of projection.kinds) {
    const entries = batch.filter((_, index) => kinds[index] === kind.name);
    const commits = entries.map((entry) => sharedCommit(kind, entry));
    if (commits.length > 0) await projection.apply(em, kind, commits);
  }
}

/** Within a transaction. Unlike `em.execute` it sends the values apart from the text, which is far quicker for many. */
export async function executeBound<Row>(
  em: EntityManager,
  sql: string,
  values: Knex.RawBinding[],
): Promise<Row[]> {
  return (await present(em.getTransactionContext<Knex.Transaction>()).raw(sql, values)).rows;
}
