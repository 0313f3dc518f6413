import type { EntityManager } from '@mikro-orm/postgresql';
import type { Client } from 'pg';
import { pause } from '#concurrency';
import { decodeCommit, type EventLog, type LogEntry, type LogReader, parseSubject } from '#event-store';
import { CheckpointRow } from './checkpoint.entity.js';
import type { Database } from './database.js';
import type { Projection } from './projection.js';

const lockPollMs = 500;

/** Keeps a projection current. Of all the processes that run one, the holder of a lock does the work. */
export class ProjectionWriter {
  constructor(
    private readonly projection: Projection,
    private readonly database: Database,
    private readonly log: EventLog,
    private readonly reader: LogReader,
  ) {}

  /** Throws on any doubt. The next run starts again from the stored checkpoint. */
  async run(signal: AbortSignal): Promise<void> {
    const session = await this.database.openSession();
    try {
      while (!(await this.tryLock(session))) await pause(lockPollMs, signal);
      await this.database.migrate(session);
      let position = await this.inTransaction((em) => this.resumeOrStartOver(em));
      for await (const batch of this.reader.batches({ after: position }, signal)) {
        position = batch.length > 0 ? await this.apply(batch, position) : await this.check(session, position);
      }
    } finally {
      await session.end();
    }
  }

  private async tryLock(session: Client): Promise<boolean> {
    const key = `torpor.projection.${this.projection.name}`;
    const { rows } = await session.query('select pg_try_advisory_lock(hashtext($1)) as locked', [key]);
    return rows[0].locked;
  }

  private async resumeOrStartOver(em: EntityManager): Promise<number> {
    const checkpoint = await em.findOne(CheckpointRow, this.key());
    // A checkpoint beyond the end belongs to a log that has since been restored from a backup.
    if (checkpoint && checkpoint.sequence <= (await this.log.lastSequence())) return checkpoint.sequence;
    for (const entity of this.projection.entities) await em.nativeDelete(entity, {});
    await em.nativeDelete(CheckpointRow, { projection: this.projection.name });
    await em.insert(CheckpointRow, { ...this.key(), sequence: 0 });
    return 0;
  }

  private apply(batch: LogEntry[], position: number): Promise<number> {
    const sequence = batch.at(-1)?.sequence ?? position;
    return this.inTransaction(async (em) => {
      const moved = await em.nativeUpdate(CheckpointRow, { ...this.key(), sequence: position }, { sequence });
      if (moved !== 1) throw this.checkpointMoved();
      for (const kind of this.projection.kinds) {
        const entries = batch.filter(({ subject }) => parseSubject(subject).kind === kind.name);
        const commits = entries.map((entry) => decodeCommit(kind, entry));
        if (commits.length > 0) await this.projection.apply(em, kind, commits);
      }
      return sequence;
    });
  }

  /** Notices, while the log is quiet, that the lock was lost or the database emptied. */
  private async check(session: Client, position: number): Promise<number> {
    const { rowCount } = await session.query(
      'select from checkpoint where projection = $1 and sequence = $2',
      [this.projection.name, position],
    );
    if (rowCount !== 1) throw this.checkpointMoved();
    return position;
  }

  private inTransaction<Result>(work: (em: EntityManager) => Promise<Result>): Promise<Result> {
    return this.database.orm.em.fork().transactional(work);
  }

  private key(): { projection: string; logId: string } {
    return { projection: this.projection.name, logId: this.log.id };
  }

  private checkpointMoved(): Error {
    return new Error(`The checkpoint of the projection ${this.projection.name} was moved or removed.`);
  }
}
