import { type EntityManager, IsolationLevel } from '@mikro-orm/postgresql';
import { Injectable } from '@nestjs/common';
import { EventLog, LogReader } from '#event-store';
import { Background } from '#messaging';
import { onceCaughtUp } from './catching-up.js';
import { CheckpointRow } from './checkpoint.entity.js';
import { Database } from './database.js';
import type { Projection } from './projection.js';
import { ProjectionWriter } from './projection-writer.js';
import { refuseNewerSchema } from './schema-version.js';
import { wantWritten } from './writer-pace.js';

@Injectable()
export class ProjectionAccess {
  constructor(
    private readonly database: Database,
    private readonly log: EventLog,
    private readonly reader: LogReader,
    private readonly background: Background,
  ) {}

  /** Every service that reads a projection offers to write it, and so depends on no other being up. */
  keepCurrent(projection: Projection): void {
    const writer = new ProjectionWriter(projection, this.database, this.log, this.reader);
    this.background.keep(`The projection ${projection.name}`, (signal) => writer.run(signal));
  }

  /** Runs a query once the projection holds every write that was acknowledged before this call. */
  async read<Result>(projection: Projection, query: (em: EntityManager) => Promise<Result>): Promise<Result> {
    const sequence = { $gte: await this.log.lastSequence() };
    wantWritten(this.log.nats, projection, sequence.$gte);
    const caughtUp = { projection: projection.name, logId: this.log.id, sequence };
    const story = { what: projection.name, whenBehind: 'it is still catching up with the log' };
    return onceCaughtUp(story, this.background.signal, () =>
      // One snapshot for both, so that a rebuild cannot come between the check and the query.
      this.database.orm.em.fork().transactional(
        async (em) => {
          await refuseNewerSchema((sql) => em.execute(sql));
          return (await em.count(CheckpointRow, caughtUp)) ? { result: await query(em) } : undefined;
        },
        { isolationLevel: IsolationLevel.REPEATABLE_READ, readOnly: true },
      ),
    );
  }
}
