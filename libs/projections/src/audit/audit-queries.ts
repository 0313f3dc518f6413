import type { Knex } from '@mikro-orm/postgresql';
import { storable } from '#audit';
import type { AuditOutcome } from '#protocol';

/** A part that is empty matches all. */
export type AuditFilter = {
  principal?: string;
  action?: string;
  resource?: string;
  resourceRef?: string;
  atespace?: string;
  outcome?: AuditOutcome;
  since?: Date;
  until?: Date;
};

/** An atespace's part of the record, which begins when it got its name. */
export type Tenure = { atespace: string; since: Date };

export type AuditPlace = { timeMs: number; sequence: number };

export type AuditPageQuery = AuditFilter & { within?: Tenure[]; before?: AuditPlace; limit: number };

type Row = { time: Date | string; sequence: string; record: Buffer };

export function matching(sql: Knex, filter: AuditFilter): Knex.QueryBuilder {
  const { principal, action, resource, resourceRef, atespace, outcome, since, until } = filter;
  const query = sql('audit');
  const texts = { principal, action, resource, resource_ref: resourceRef, atespace };
  for (const [column, text] of Object.entries(texts))
    if (text) query.where(`audit.${column}`, storable(text));
  if (outcome) query.where({ outcome });
  if (since) query.where('time', '>=', since);
  if (until) query.where('time', '<', until);
  return query;
}

/** Each filter has an index in this order, so a page costs the same however far back it lies. */
export async function pageOf(
  sql: Knex,
  { within, before, limit, ...filter }: AuditPageQuery,
): Promise<Row[]> {
  const newestFirst = 'time desc, sequence desc';
  const page = matching(sql, filter)
    .select('time', 'sequence', 'record')
    .orderByRaw(newestFirst)
    .limit(limit);
  if (before) page.whereRaw('(time, sequence) < (?, ?)', [new Date(before.timeMs), before.sequence]);
  if (!within) return page;
  // A page of each atespace, so that a quiet tenant's is not sought among the entries of all others.
  page.whereRaw('audit.atespace = tenure.atespace and time >= tenure.since');
  const { rows } = await sql.raw(
    `select page.* from jsonb_to_recordset(?::jsonb) as tenure (atespace text, since timestamptz)
       cross join lateral ? page order by ${newestFirst} limit ?`,
    [JSON.stringify(within), page, limit],
  );
  return rows;
}
