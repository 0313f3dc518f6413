import { type Command, Option } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { parseWait } from '../flags/durations.js';
import { parseCount } from '../flags/numbers.js';
import { withFilterOptions, withOperationOptions, yesOption } from './options.js';

function registerUpgrade(program: Command): void {
  const upgrade = withClientOptions(program.command('upgrade'))
    .description('move the actors of one template to another, and say first what that loses')
    .requiredOption('--from <[atespace/]name>', 'the template that they have')
    .requiredOption('--to <[atespace/]name>', 'the template that they get')
    .option('-a, --atespace <atespace>', 'where the actors are (default: that of --from)')
    .option('--canary <count>', 'boot this many first, and halt unless all of them are healthy', parseCount)
    .option('--soak <time>', 'how long a canary must run without a crash (default: 10s)', parseWait)
    .option('--halt-after-canary', 'halt even if they are, so that you can try them')
    .addOption(yesOption());
  withOperationOptions(withFilterOptions(upgrade, 'template'))
    .addHelpText(
      'after',
      examples(
        'upgrade --from shop/basket --to basket-v2 --dry-run',
        'upgrade --from shop/basket --to basket-v2 -A --canary 5',
      ),
    )
    .action(async (...args) => (await import('./upgrade.js')).upgrade(...args));
}

function registerUsage(program: Command): void {
  withClientOptions(program.command('usage'))
    .description('show the awake time, CPU and stored bytes of each atespace')
    .option('-a, --atespace <atespace>', 'only this one')
    .addOption(
      new Option('-A, --all-atespaces', 'all that you may see, which is the default').conflicts('atespace'),
    )
    .option('--since <when>', 'a duration such as 7d, or a time (default: the start of the month, in UTC)')
    .option('--until <when>', 'likewise (default: now). Both are rounded down to the hour')
    .addOption(new Option('--month <yyyy-mm>', 'a whole month, in UTC').conflicts(['since', 'until']))
    .addHelpText('after', examples('usage', 'usage -a shop --since 24h', 'usage --month 2030-01 -o json'))
    .action(async (...args) => (await import('./usage.js')).usage(...args));
}

export function registerFleetCommands(program: Command): void {
  registerUpgrade(program);
  registerUsage(program);
}
