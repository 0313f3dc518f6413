import type { EntityManager } from '@mikro-orm/postgresql';
import { Injectable } from '@nestjs/common';
import { escapeIdentifier } from 'pg';
import { TorporError } from '#errors';
import { Bookmark, EventLog, LogReader } from '#event-store';
import { catalogProjection } from './catalog/catalog-projection.js';
import { postgresFailed } from './catching-up.js';
import { CheckpointRow } from './checkpoint.entity.js';
import { Database } from './database.js';
import { holdsProjection } from './holds/holds-projection.js';
import { applyBatch, type Projection } from './projection.js';
import { refuseNewerSchema } from './schema-version.js';

export type ReplayProgress = { sequence: number; lastSequence: number; correctedRows?: number };

export const allProjections: readonly Projection[] = [catalogProjection, holdsProjection];

type Table = { name: string; live: string; key: string[] };

/** Outlasts the log's patience with a failover. */
const readingSilenceMs = 45_000;

/**
 * Rebuilds a projection while it serves. The rows are built in temporary tables, which hide the real ones
 * from this transaction alone, and the real ones are then made to match in one step.
 */
@Injectable()
export class Replays {
  constructor(
    private readonly database: Database,
    private readonly log: EventLog,
    private readonly reader: LogReader,
  ) {}

  /** The last report has `correctedRows`. A replay that is ended before then changes nothing. */
  async *replay(projection: Projection, signal: AbortSignal): AsyncGenerator<ReplayProgress> {
    const lastSequence = await this.log.lastSequence();
    const em = this.database.orm.em.fork();
    // For what is written meanwhile, which is read last.
    const bookmark = Bookmark.passing(this.log.notes, 'replay');
    await bookmark.set(lastSequence);
    try {
      await em.begin();
      const tables = await this.prepare(projection, em);
      yield { sequence: 0, lastSequence };
      for await (const batch of this.reader.fromStart(lastSequence, 'replay', signal)) {
        await applyBatch(projection, em, batch);
        yield { sequence: batch.at(-1)?.sequence ?? 0, lastSequence };
      }
      await this.drawLevel(projection, em, lastSequence, signal);
      let correctedRows = 0;
      for (const table of tables) correctedRows += await correct(em, table);
      await em.commit();
      yield { sequence: lastSequence, lastSequence, correctedRows };
    } catch (error) {
      throw error instanceof TorporError || signal.aborted ? error : failed(projection, error);
    } finally {
      if (em.isInTransaction()) await em.rollback().catch(() => {});
      await bookmark.remove().catch(() => {});
    }
  }

  private async prepare({ name, entities }: Projection, em: EntityManager): Promise<Table[]> {
    await refuseNewerSchema((sql) => em.execute(sql));
    const [{ locked, schema }] = await em.execute<[{ locked: boolean; schema: string }]>(
      'select pg_try_advisory_xact_lock(hashtext(?)) as locked, current_schema() as schema',
      [`torpor.replay.${name}`],
    );
    if (!locked) throw underWay(name);
    await em.execute(`set local idle_in_transaction_session_timeout = ${readingSilenceMs}`);
    const tables = entities.map((entity) => {
      const meta = em.getMetadata(entity);
      const table = escapeIdentifier(meta.tableName);
      const key = meta.getPrimaryProps().flatMap(({ fieldNames }) => fieldNames.map(escapeIdentifier));
      return { name: table, live: `${escapeIdentifier(schema)}.${table}`, key };
    });
    for (const { name: table, live } of tables)
      await em.execute(`create temporary table ${table} (like ${live} including all) on commit drop`);
    return tables;
  }

  /** Stops the projection's writer, by locking its checkpoint, and reads as far as that had come. */
  private async drawLevel(
    projection: Projection,
    em: EntityManager,
    reached: number,
    signal: AbortSignal,
  ): Promise<void> {
    const key = { projection: projection.name, logId: this.log.id };
    const readOn = async (after: number, end: number): Promise<number> => {
      for await (const batch of this.reader.upTo(end, { after }, signal))
        await applyBatch(projection, em, batch);
      return Math.max(after, end);
    };
    const nearly = await readOn(reached, await this.log.lastSequence());
    // From here on the writer waits for this process, which must not stall for long.
    await em.execute('set local idle_in_transaction_session_timeout to default');
    const [live] = await em.execute<{ sequence: string }[]>(
      'select sequence from checkpoint where projection = ? and log_id = ? for update',
      [key.projection, key.logId],
    );
    const sequence = await readOn(
      nearly,
      Math.min(Number(live?.sequence ?? 0), await this.log.lastSequence()),
    );
    await em
      .createQueryBuilder(CheckpointRow)
      .insert({ ...key, sequence })
      .onConflict('projection')
      .merge()
      .execute('run');
  }
}

/** Touches only the rows that differ, and gives their number. */
async function correct(em: EntityManager, { name, live, key }: Table): Promise<number> {
  const columns = key.join(', ');
  const rebuilt = `pg_temp.${name}`;
  const sameKey = key.map((column) => `rebuilt.${column} = live.${column}`).join(' and ');
  await em.execute(`analyze ${rebuilt} (${columns})`);
  const removed = await em.execute<object[]>(
    `delete from ${live} live
       where not exists (select from ${rebuilt} rebuilt where ${sameKey} and row(rebuilt.*) is not distinct from row(live.*))
       returning ${columns}`,
  );
  const added = await em.execute<object[]>(
    `insert into ${live} select * from ${rebuilt} rebuilt where not exists (select from ${live} live where ${sameKey})
       returning ${columns}`,
  );
  return new Set([...removed, ...added].map((row) => JSON.stringify(row))).size;
}

const underWay = (name: string): TorporError =>
  new TorporError({
    code: 'ABORTED',
    reason: 'REPLAY_UNDER_WAY',
    message: `The projection ${name} is being replayed already. Wait for that to end.`,
  });

const failed = ({ name }: Projection, cause: unknown): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'REPLAY_FAILED',
    message: `Cannot replay ${name}: ${postgresFailed(cause)}. Try again.`,
    cause,
  });
