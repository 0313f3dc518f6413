import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';

export function registerPurge(program: Command): void {
  const purge = program.command('purge').description('delete a customer: an atespace and all that it owns');
  withClientOptions(purge.command('atespace'))
    .description('delete an atespace with all that it owns, for good, and say what is kept')
    .argument('<name>')
    .option('--dry-run', 'only say what would go and what would be kept')
    .addHelpText('after', examples('purge atespace shop --dry-run', 'purge atespace shop'))
    .action(async (...args) => (await import('./purge.js')).purge(...args));
}
