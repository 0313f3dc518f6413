import { PurgeAtespaceResponseSchema, type PurgeCount } from '#sdk';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { printMessage } from '../output/resources.js';
import { formatTable } from '../output/table.js';
import { say } from '../output/terminal.js';

function printCounts(heading: string, counts: PurgeCount[]): void {
  const columns = {
    [heading]: ({ what }: PurgeCount): string => what,
    COUNT: ({ count }: PurgeCount): string => String(count),
    NOTE: ({ note }: PurgeCount): string => note,
  };
  process.stdout.write(`${formatTable(columns, counts)}\n`);
}

export const purge = run<Flags & { dryRun?: boolean }>(
  async ({ client, flags: { dryRun }, format }, [name]) => {
    const report = await client.purge.purgeAtespace({ atespace: { name }, dryRun });
    if (format)
      return printMessage(PurgeAtespaceResponseSchema, report, format, { alwaysEmitImplicit: true });
    printCounts(dryRun ? 'TO REMOVE' : 'REMOVED', report.removed);
    printCounts(dryRun ? 'TO KEEP' : 'KEPT', report.kept);
    report.delays.forEach(say);
    say(dryRun ? `atespace ${name} unchanged (dry run)` : `atespace ${name} purged`);
  },
);
