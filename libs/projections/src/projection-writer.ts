import type { EntityManager } from '@mikro-orm/postgresql';
import type { Client } from 'pg';
import { pause, unlessAborted } from '#concurrency';
import type { EventLog, LogEntry, LogReader } from '#event-store';
import { CheckpointRow } from './checkpoint.entity.js';
import type { Database } from './database.js';
import { applyBatch, type Projection } from './projection.js';
import { refuseNewerSchema } from './schema-version.js';
import { WriterPace } from './writer-pace.js';

const lockPollMs = 500;
const checkIntervalMs = 900;

/**
 * Keeps a projection current. Of all the processes that run one, the holder of a lock does the work. One that
 * stalls loses the lock, and can do no harm when it wakes: a write must find the checkpoint where it left it.
 */
export class ProjectionWriter {
  constructor(
    private readonly projection: Projection,
    private readonly database: Database,
    private readonly log: EventLog,
    private readonly reader: LogReader,
  ) {}

  /** Throws on any doubt. The next run starts again from the stored checkpoint. */
  run(signal: AbortSignal): Promise<void> {
    const pace = new WriterPace(this.log.nats, this.projection);
    const writing = this.database.withSession(async (session) => {
      while (!(await this.tryLock(session))) await pause(lockPollMs, signal);
      await this.database.migrate(session);
      let position = await this.resumeOrStartOver();
      let checkedAt = performance.now();
      for await (const batch of this.reader.batchesFor(this.projection.name, position, signal)) {
        if (batch.length > 0) position = await this.apply(batch, position);
        await pace.rest(batch.length, position);
        if (performance.now() - checkedAt < checkIntervalMs) continue;
        await this.check(session, position);
        checkedAt = performance.now();
      }
    });
    return unlessAborted(writing, signal).finally(() => pace.stop());
  }

  private async tryLock(session: Client): Promise<boolean> {
    const key = `torpor.projection.${this.projection.name}`;
    const { rows } = await session.query('select pg_try_advisory_lock(hashtext($1)) as locked', [key]);
    return rows[0].locked;
  }

  private async resumeOrStartOver(): Promise<number> {
    const { name, entities } = this.projection;
    const checkpoint = await this.database.orm.em.fork().findOne(CheckpointRow, this.key());
    if (checkpoint && (await this.reader.canResume(name, checkpoint.sequence))) return checkpoint.sequence;
    await this.inTransaction(async (em) => {
      await em.nativeDelete(CheckpointRow, { projection: name });
      await em.insert(CheckpointRow, { ...this.key(), sequence: 0 });
      for (const entity of entities) await em.nativeDelete(entity, {});
    });
    return 0;
  }

  private apply(batch: LogEntry[], position: number): Promise<number> {
    const sequence = batch.at(-1)?.sequence ?? position;
    return this.inTransaction(async (em) => {
      const moved = await em.nativeUpdate(CheckpointRow, { ...this.key(), sequence: position }, { sequence });
      if (moved !== 1) throw this.checkpointMoved();
      await applyBatch(this.projection, em, batch);
      return sequence;
    });
  }

  /** Keeps the lock, and notices that it was lost or the database emptied. */
  private async check(session: Client, position: number): Promise<void> {
    const { rowCount } = await session.query(
      'select from checkpoint where projection = $1 and sequence = $2',
      [this.projection.name, position],
    );
    if (rowCount !== 1) throw this.checkpointMoved();
  }

  private inTransaction<Result>(work: (em: EntityManager) => Promise<Result>): Promise<Result> {
    return this.database.orm.em.fork().transactional(async (em) => {
      await refuseNewerSchema((sql) => em.execute(sql));
      return work(em);
    });
  }

  private key(): { projection: string; logId: string } {
    return { projection: this.projection.name, logId: this.log.id };
  }

  private checkpointMoved(): Error {
    return new Error(`The checkpoint of the projection ${this.projection.name} was moved or removed.`);
  }
}
