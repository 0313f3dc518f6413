import { type Command, Option } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { wholeNumber } from '../flags/numbers.js';

export function registerAudit(program: Command): void {
  const moment = 'a duration before now such as 10m, or a time such as 2030-01-31T09:00Z';
  withClientOptions(program.command('audit'))
    .description('show who changed, read or was denied what, newest first')
    .option('--resource <resource>', 'such as actor, secret or token')
    .option('--ref <[atespace/]name>', 'only what was done to this resource')
    .option('-a, --atespace <atespace>', 'only in this atespace (default: all that you may see)')
    .option('--principal <principal>', 'only what this caller did')
    .option('--action <action>', 'such as create, delete, suspend or reveal')
    .addOption(
      new Option('--outcome <outcome>', 'how it ended').choices(['success', 'denied', 'error', 'unknown']),
    )
    .option('--since <when>', moment)
    .option('--until <when>', moment)
    .option('--limit <count>', 'how many entries to show at most', wholeNumber(1, 1_000_000), 100)
    .addHelpText(
      'after',
      examples(
        'audit -a shop --since 2h',
        'audit --action reveal --ref shop/api-key',
        'audit --outcome denied -o json',
      ),
    )
    .action(async (...args) => (await import('./audit.js')).audit(...args));
}
