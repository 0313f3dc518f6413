import { Migrator } from '@mikro-orm/migrations';
import { MikroORM } from '@mikro-orm/postgresql';
import type { OnApplicationShutdown } from '@nestjs/common';
import { Client, type ClientConfig, escapeIdentifier } from 'pg';
import { isSystemError } from '#errors';
import type { Dependency } from '#service-host';
import { catalogProjection } from './catalog/catalog-projection.js';
import { CheckpointRow } from './checkpoint.entity.js';
import { holdsProjection } from './holds/holds-projection.js';
import { migrations } from './migrations/index.js';

const sqlStates = { noSuchDatabase: '3D000', duplicateDatabase: '42P04', uniqueViolation: '23505' };
const connectTimeoutMs = 5000;
const statementTimeoutMs = 60_000;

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

  /** A connection of the caller's own, for locks that last as long as it does. Makes the database if need be. */
  async openSession(): Promise<Client> {
    try {
      return await this.connect(this.url);
    } catch (error) {
      if (!isSystemError(error, sqlStates.noSuchDatabase)) throw error;
      await this.createDatabase();
      return this.connect(this.url);
    }
  }

  async migrate(session: Client): Promise<void> {
    await session.query("select pg_advisory_lock(hashtext('torpor.migrations'))");
    await this.orm.migrator.up();
    await session.query("select pg_advisory_unlock(hashtext('torpor.migrations'))");
  }

  /** On a connection of its own, since the pool would hide the cause behind a timeout. */
  async checkHealth(): Promise<void> {
    await (await this.openSession()).end();
  }

  async onApplicationShutdown(): Promise<void> {
    await this.orm.close(true);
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

  private clientConfig(connectionString: string): ClientConfig {
    return { connectionString, connectionTimeoutMillis: connectTimeoutMs, query_timeout: statementTimeoutMs };
  }
}
