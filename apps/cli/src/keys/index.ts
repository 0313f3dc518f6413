import { type Command, Option } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';

export function registerKeysCommands(program: Command): void {
  const keys = program.command('keys').description("manage the keys that sign actors' tokens");
  withClientOptions(keys.command('list'))
    .description('list the active key, and the retired ones whose tokens may still be valid')
    .addHelpText('after', examples('keys list', 'keys list -o json'))
    .action(async (...args) => (await import('./keys.js')).listKeys(...args));
  withClientOptions(keys.command('rotate'))
    .description('sign with a new key from now on; tokens already issued stay valid')
    .addOption(
      new Option('--algorithm <name>', 'of the new key (default: that of the active key)').choices([
        'ES256',
        'RS256',
        'RS384',
        'RS512',
      ]),
    )
    .addHelpText('after', examples('keys rotate', 'keys rotate --algorithm RS256'))
    .action(async (...args) => (await import('./keys.js')).rotateKey(...args));
}
