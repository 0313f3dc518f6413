import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';

export function registerGc(program: Command): void {
  withClientOptions(program.command('gc'))
    .description('delete now the stored data that nothing needs, and say how much that was')
    .option('--dry-run', 'only say how much')
    .addHelpText('after', examples('gc --dry-run', 'gc'))
    .action(async (...args) => (await import('./gc.js')).gc(...args));
}
