import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';

export function registerAccessCommands(program: Command): void {
  withClientOptions(program.command('whoami'))
    .description('say who the server takes you for, and what you may do')
    .addHelpText('after', examples('whoami', 'whoami --token-file alice.token'))
    .action(async (...args) => (await import('./access.js')).whoAmI(...args));
  withClientOptions(program.command('bootstrap'))
    .description('make the user "admin" of a new cluster, and print its token; this works once')
    .addHelpText('after', examples('bootstrap --endpoint 127.0.0.1:7400 > admin.token'))
    .action(async (...args) => (await import('./access.js')).bootstrap(...args));
}
