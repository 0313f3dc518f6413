import { type Command, Option } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { wholeNumber } from '../up/flag-values.js';

export function registerCheckCommands(program: Command): void {
  withClientOptions(program.command('check'))
    .description('compare the log with the projections, scheduler, workers and store; exit 1 on a mismatch')
    .option('--deep', 'also read every chunk and blob, and verify its checksum')
    .addOption(
      new Option(
        '--settle <seconds>',
        'how long a difference must last to be reported (default: 10)',
      ).argParser(wholeNumber(1, 300)),
    )
    .addHelpText('after', examples('check', 'check --deep --timeout 2h', 'check -o json'))
    .action(async (...args) => (await import('./check.js')).check(...args));
}
