import { Socket } from 'node:net';
import { Migrator } from '@mikro-orm/migrations';
import { MikroORM } from '@mikro-orm/postgresql';
import type { OnApplicationShutdown } from '@nestjs/common';
import { Client, type ClientConfig, escapeIdentifier } from 'pg';
import { isSystemError } from '#errors';
import type { Dependency } from '#service-host';
import { postgresConnection } from '#tls';
import { catalogProjection } from './catalog/catalog-projection.js';
import { CheckpointRow } from './checkpoint.entity.js';
import { holdsProjection } from './holds/holds-projection.js';
import { migrations } from './migrations/index.js';
import { refuseNewerSchema } from './schema-version.js';

const sqlStates = { noSuchDatabase: '3D000', duplicateDatabase: '42P04', uniqueViolation: '23505' };
const connectTimeoutMs = 5000;
const statementTimeoutMs = 60_000;
/** How long a process may be silent while it holds a lock. Postgres then ends its session, and frees the lock. */
const lockSilenceMs = 5000;

/** The projections' Postgres database. It may be down, or dropped, at any time. */
export class Database implements Dependency, OnApplicationShutdown {
  readonly dependencyName = 'postgres';
  readonly orm: MikroORM;

  constructor(private readonly url: string) {
    this.orm = MikroORM.initSync({
      clientUrl: url,
      entities: [CheckpointRow, ...catalogProjection.entities, ...holdsProjection.entities] as never[],
      extensions: [Migrator],
      migrations: { migrationsList: migrations, snapshot: false, silent: true, disableForeignKeys: false },
      connect: false,
      ensureDatabase: false,
      pool: { min: 0, max: 6 },
      driverOptions: {
        connection: this.clientConfig(url),
        acquireConnectionTimeout: connectTimeoutMs,
        // Failures reach the caller as errors; knex would also print them, as plain text among JSON lines.
        log: { warn: () => {}, error: () => {} },
      },
    });
  }

  /** Gives the work a connection of its own, for locks that last as long as that does and is in use. */
  async withSession(work: (session: Client) => Promise<unknown>): Promise<void> {
    const session = await this.openSession();
    try {
      await session.query(`set idle_session_timeout = ${lockSilenceMs}`);
      await work(session);
    } finally {
      // Not awaited: a frozen server never answers.
      session.end().catch(() => {});
    }
  }

  /** Brings the tables up to this version. The session's locks last through it. */
  async migrate(session: Client): Promise<void> {
    await session.query("select pg_advisory_lock(hashtext('torpor.migrations'))");
    const keepAlive = setInterval(() => session.query('select').catch(() => {}), lockSilenceMs / 4);
    try {
      await refuseNewerSchema(async (sql) => (await session.query(sql)).rows);
      await this.orm.migrator.up();
    } finally {
      clearInterval(keepAlive);
    }
    await session.query("select pg_advisory_unlock(hashtext('torpor.migrations'))");
  }

  /** On a connection of its own, since the pool would hide the cause behind a timeout. */
  checkHealth(): Promise<void> {
    return this.withSession((session) => refuseNewerSchema(async (sql) => (await session.query(sql)).rows));
  }

  async onApplicationShutdown(): Promise<void> {
    await this.orm.close(true);
  }

  /** Makes the database if need be. */
  private async openSession(): Promise<Client> {
    try {
      return await this.connect(this.url);
    } catch (error) {
      if (!isSystemError(error, sqlStates.noSuchDatabase)) throw error;
      await this.createDatabase();
      return this.connect(this.url);
    }
  }

  private async createDatabase(): Promise<void> {
    const url = new URL(this.url);
    const name = decodeURIComponent(url.pathname.slice(1));
    url.pathname = '/postgres';
    const client = await this.connect(url.href);
    try {
      await client.query(`create database ${escapeIdentifier(name)}`);
    } catch (error) {
      if (!isSystemError(error, sqlStates.duplicateDatabase, sqlStates.uniqueViolation)) throw error;
    } finally {
      await client.end();
    }
  }

  private async connect(url: string): Promise<Client> {
    const client = new Client(this.clientConfig(url));
    // A broken connection also fails the next query, which is where it is handled.
    client.on('error', () => {});
    await client.connect();
    return client;
  }

  private clientConfig(url: string): ClientConfig {
    return {
      ...postgresConnection(url),
      connectionTimeoutMillis: connectTimeoutMs,
      statement_timeout: statementTimeoutMs,
      idle_in_transaction_session_timeout: lockSilenceMs,
      stream: impatientSocket,
    };
  }
}

/** Ends the whole connection. A timeout of the query alone would hand its open transaction to the next user. */
function impatientSocket(): Socket {
  const socket = new Socket();
  return socket.setTimeout(statementTimeoutMs + connectTimeoutMs, () =>
    socket.destroy(new Error('Postgres stopped answering.')),
  );
}
