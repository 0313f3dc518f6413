import { type Command, Option } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { parseWait } from '../flags/durations.js';
import { wholeNumber } from '../flags/numbers.js';

/** `top` is also a verb, with `top workers`. */
export function registerLiveCommands(program: Command, top: Command): void {
  withClientOptions(top.command('all', { isDefault: true }))
    .description('workers and actors, live until q or Ctrl-C; the same as "torpor top"')
    .option('-a, --atespace <atespace>', 'only the actors of this atespace')
    .option('-l, --selector <selector>', 'only the actors with these labels, such as plan=pro,!trial')
    .addOption(new Option('--interval <time>', 'how often to ask').argParser(parseWait).default(1000, '1s'))
    .option('--once', 'print one reading and exit, as it does when the output is no terminal')
    .addHelpText('after', examples('top', 'top -a shop -l plan=pro', 'top --once'))
    .action(async (...args) => (await import('../top/top.js')).top(...args));

  withClientOptions(program.command('demo'))
    .description('send traffic to many more actors than there are slots, show it live, and delete them')
    .option('--actors <n>', 'how many (default: five for each slot, from 20 to 200)', wholeNumber(1, 1000))
    .option('--callers <n>', 'how many actors are called at a time', wholeNumber(1, 64), 3)
    .addOption(
      new Option('--duration <time>', 'how long, unless q or Ctrl-C ends it')
        .argParser(parseWait)
        .default(60_000, '1m'),
    )
    .option('--ingress <url>', "the router's URL (default: that of the local Torpor)")
    .addHelpText('after', examples('demo', 'demo --actors 200 --callers 6 --duration 5m'))
    .action(async (...args) => (await import('../demo/demo.js')).demo(...args));
}
