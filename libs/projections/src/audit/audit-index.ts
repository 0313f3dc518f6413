import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { timestampDate } from '@bufbuild/protobuf/wkt';
import type { Knex } from '@mikro-orm/postgresql';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Audit, auditMessages, decodeEntry } from '#audit';
import { SingleFlight, unlessAborted } from '#concurrency';
import { present } from '#domain';
import { EventLog, type LogEntry } from '#event-store';
import { Background } from '#messaging';
import { type AuditEntry, AuditEntrySchema, AuditOutcome } from '#protocol';
import { onceCaughtUp } from '../catching-up.js';
import { Database } from '../database.js';
import { isMissingTable, refuseNewerSchema } from '../schema-version.js';
import { type AuditFilter, type AuditPageQuery, type AuditPlace, matching, pageOf } from './audit-queries.js';

export type AuditPage = { entries: AuditEntry[]; next?: AuditPlace };

const upkeepIntervalMs = 5000;

/** The audit stream as rows, one for each entry. Like a projection, it may be emptied and is then built again. */
@Injectable()
export class AuditIndex implements OnApplicationBootstrap {
  private readonly updates = new SingleFlight<number>();

  constructor(
    private readonly database: Database,
    private readonly audit: Audit,
    private readonly log: EventLog,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.background.every('The index of the audit record', upkeepIntervalMs, async (signal) => {
      // In a new database, the projections' writer may still be making the tables.
      await unlessAborted(this.update(), signal).catch(
        (error) => isMissingTable(error) || Promise.reject(error),
      );
    });
  }

  /** Newest first. */
  async page(query: AuditPageQuery): Promise<AuditPage> {
    const rows = await this.read(() => pageOf(this.sql, { ...query, limit: query.limit + 1 }));
    const last = rows.length > query.limit ? rows[query.limit - 1] : undefined;
    return {
      entries: rows.slice(0, query.limit).map(({ record }) => fromBinary(AuditEntrySchema, record)),
      next: last && { timeMs: new Date(last.time).getTime(), sequence: Number(last.sequence) },
    };
  }

  async count(filter: AuditFilter): Promise<number> {
    const [row] = await this.read(async () => matching(this.sql, filter).count());
    return Number(row?.count);
  }

  private get sql(): Knex {
    return this.database.orm.em.getKnex();
  }

  /** Runs a query once the rows hold every entry that was recorded before this call. */
  private async read<Result>(query: () => Promise<Result>): Promise<Result> {
    const { last_seq: wanted } = (await this.audit.stream.info()).state;
    const story = { what: 'audit record', whenBehind: 'its index is still catching up' };
    return onceCaughtUp(story, this.background.signal, async () =>
      (await this.update()) >= wanted ? { result: await query() } : undefined,
    );
  }

  /** Gives the sequence that the rows have reached. It stops early if another replica is ahead of it. */
  private update(): Promise<number> {
    return this.updates.run('', async () => {
      await refuseNewerSchema(async (text) => (await this.sql.raw(text)).rows);
      let position = await this.resumeOrStartOver();
      const { first_seq: first, last_seq: last } = (await this.audit.stream.info()).state;
      for await (const batch of auditMessages(this.audit.stream, position, last)) {
        this.background.signal.throwIfAborted();
        if (!(await this.apply(batch, position))) return position;
        position = present(batch.at(-1)).sequence;
      }
      await this.sql('audit').where('sequence', '<', first).delete();
      return last;
    });
  }

  private async resumeOrStartOver(): Promise<number> {
    const checkpoint = await this.sql('audit_checkpoint').where({ log_id: this.log.id }).first();
    const sequence = Number(checkpoint?.sequence);
    // The stream's end is read second, so that another replica's progress cannot lie beyond it.
    if (checkpoint && sequence <= (await this.audit.stream.info()).state.last_seq) return sequence;
    await this.sql.transaction(async (sql) => {
      await sql.raw('truncate audit_checkpoint, audit');
      await sql('audit_checkpoint').insert({ log_id: this.log.id, sequence: 0 });
    });
    return 0;
  }

  private apply(batch: LogEntry[], position: number): Promise<boolean> {
    return this.sql.transaction(async (sql) => {
      const moved = await sql('audit_checkpoint')
        .where({ log_id: this.log.id, sequence: position })
        .update({ sequence: present(batch.at(-1)).sequence });
      if (moved !== 1) return false;
      await sql('audit')
        .insert(rowsOf(batch))
        .onConflict('id')
        .merge(['outcome', 'resource_ref', 'record'])
        .where('audit.outcome', AuditOutcome.UNKNOWN);
      return true;
    });
  }
}

/** A later message of an entry can give it its outcome, and changes nothing after that. */
function rowsOf(batch: LogEntry[]): object[] {
  const entries = new Map<string, { sequence: number; entry: AuditEntry }>();
  for (const message of batch) {
    const entry = decodeEntry(message);
    const earlier = entries.get(entry.id);
    if (!earlier || earlier.entry.outcome === AuditOutcome.UNKNOWN)
      entries.set(entry.id, { sequence: (earlier ?? message).sequence, entry });
  }
  return [...entries.values()].map(({ sequence, entry }) => ({
    id: entry.id,
    sequence,
    time: timestampDate(present(entry.timestamp)),
    principal: entry.principal,
    action: entry.action,
    resource: entry.resource,
    resource_ref: entry.resourceRef,
    atespace: entry.atespace,
    outcome: entry.outcome,
    record: Buffer.from(toBinary(AuditEntrySchema, entry)),
  }));
}
