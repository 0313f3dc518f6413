import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';

type Action = keyof typeof import('./actions.js');

const withLoginOptions = (command: Command): Command =>
  command
    .requiredOption('--username <name>', 'the user name')
    .option('--password-stdin', 'read the password or token from standard input')
    .option('--password-file <file>', 'read it from a file');

export function registerRegistryCommands(program: Command): void {
  const registry = program.command('registry').description('manage logins to image registries');
  const add = (action: Action, names: string, description: string, example: string): Command =>
    withClientOptions(registry.command(`${action} ${names}`.trim()))
      .description(description)
      .option('-a, --atespace <atespace>', 'the atespace, unless names are written ATESPACE/NAME')
      .addHelpText('after', examples(`registry ${action} ${example}`))
      .action(async (...args) => (await import('./actions.js'))[action](...args));

  withLoginOptions(
    add(
      'add',
      '<name>',
      "store a login, for the images of an atespace's templates",
      'shop/ghcr --host ghcr.io/acme --username ci --password-stdin',
    ),
  ).requiredOption('--host <host>', 'HOST[:PORT][/PATH]; HOST may begin with "*."');
  withLoginOptions(add('update', '<name>', 'replace a login', 'shop/ghcr --username ci --password-stdin'));
  add('list', '', 'list the logins that you may see, or those of one atespace', '-a shop');
  add('test', '<name>', 'try a login now', 'shop/ghcr').option('--image <name>', 'read this image with it');
  add('status', '[name...]', 'show how each login fared when it was last tried', 'shop/ghcr');
  add('remove', '<name...>', 'destroy a login', 'shop/ghcr');
}
