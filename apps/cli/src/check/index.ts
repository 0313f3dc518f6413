import { type Command } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { duration } from '../flags/durations.js';

export function registerCheckCommands(program: Command): void {
  withClientOptions(program.command('check'))
    .description('compare the log with the projections, scheduler, workers and store; exit 1 on a mismatch')
    .option('--deep', 'also read every chunk and blob, and verify its checksum')
    .option(
      '--settle <time>',
      'how long a difference must last to be reported (default: 10s)',
      duration({ longest: '5m', examples: '30s or 2m', bareSeconds: true }),
    )
    .addHelpText('after', examples('check', 'check --deep --timeout 2h', 'check -o json'))
    .action(async (...args) => (await import('./check.js')).check(...args));
}
