import { type Command, Option } from 'commander';
import { examples } from '../commands/examples.js';
import { collect } from '../commands/options.js';
import { wholeNumber } from '../flags/numbers.js';

/** These commands work on NATS and the stores themselves, and so also while no service runs. */
const withSiteOptions = (command: Command): Command =>
  command
    .option(
      '--data <directory>',
      'the data directory of "torpor up" (default: TORPOR_DATA, unless NATS is named)',
    )
    .addOption(new Option('--nats-url <url>', 'the NATS of the installation').env('TORPOR_NATS_URL'))
    .addOption(
      new Option('--store <url>', 'its store (default: store/ in the data directory)').env(
        'TORPOR_STORE_URL',
      ),
    )
    .option(
      '--extra-store <location=url>',
      'each further store (repeatable; default: TORPOR_EXTRA_STORES)',
      collect,
    );

export function registerBackupCommands(program: Command): void {
  withSiteOptions(program.command('backup'))
    .description('copy the log, the vault and the stored objects of an installation, while it runs')
    .argument('<destination>', 'a new or empty directory, or s3://BUCKET/PREFIX')
    .addHelpText(
      'after',
      examples(
        'backup /mnt/backups/monday',
        'backup s3://backups/monday --nats-url nats://nats-1:4222 --store s3://torpor',
      ),
    )
    .action(async (place, _, command: Command) =>
      (await import('./backup.js')).backup(place, command.optsWithGlobals()),
    );

  withSiteOptions(program.command('restore'))
    .description('make a new installation from a backup, before its first start')
    .argument('<backup>', 'the directory or s3:// URL of a backup')
    .option(
      '--master-key-file <file>',
      'the old master key, or "-" for standard input (default: TORPOR_MASTER_KEY)',
    )
    .addOption(
      new Option('--nats-replicas <n>', 'how many servers of a NATS cluster keep each stream')
        .env('TORPOR_NATS_REPLICAS')
        .argParser(wholeNumber(1, 5)),
    )
    .option('--revert', 'take the actors that were running or paused back to their last snapshots')
    .option('--verify-only', 'verify the backup and the master key, and restore nothing')
    .addHelpText(
      'after',
      examples('restore /mnt/backups/monday --data ~/torpor-new --master-key-file ~/master-key'),
    )
    .action(async (place, _, command: Command) =>
      (await import('./restore.js')).restore(place, command.optsWithGlobals()),
    );
}
