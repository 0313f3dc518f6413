import { isSystemError, TorporError } from '#errors';
import { migrations } from './migrations/index.js';

export const isMissingTable = (error: unknown): boolean => isSystemError(error, '42P01');

/** Throws if the tables have been through a migration that this version lacks. */
export async function refuseNewerSchema(query: (sql: string) => Promise<{ name: string }[]>): Promise<void> {
  const applied = await query('select name from mikro_orm_migrations').catch((error: unknown) => {
    if (isMissingTable(error)) return [];
    throw error;
  });
  const unknown = applied.find(({ name }) => !migrations.some((known) => known.name === name));
  if (!unknown) return;
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'SCHEMA_TOO_NEW',
    message:
      `A newer Torpor has changed the Postgres database (migration ${unknown.name}). ` +
      'Run that version, or drop the database: it is rebuilt from the log.',
  });
}
