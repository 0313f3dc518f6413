import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';

export function registerStatusCommands(program: Command): void {
  withClientOptions(program.command('status'))
    .description('report the health of every server, service and worker; exit 1 if one is not well')
    .addHelpText('after', examples('status', 'status -o json'))
    .action(async (...args) => (await import('./status.js')).status(...args));
}
