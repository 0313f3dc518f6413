import type { Command } from 'commander';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { repeatedOption, withClientOptions } from '../commands/options.js';

export function registerMcp(program: Command): void {
  withClientOptions(program.command('mcp'))
    .description('give a model sandboxes, as an MCP server on standard input and output')
    .requiredOption('-a, --atespace <atespace>', 'where its sandboxes are')
    .addOption(
      repeatedOption(
        '--template <template>',
        'one whose actors it may create and use; the first is the default',
      ).makeOptionMandatory(),
    )
    .addHelpText(
      'after',
      examples('mcp -a agents --template python', 'mcp -a agents --template node --template shared/python'),
    )
    .hook('preAction', (command) => {
      if (command.optsWithGlobals().tokenFile === '-')
        throw badInput(
          'Standard input carries the protocol. Name a file in --token-file, or set TORPOR_TOKEN.',
        );
    })
    .action(async (...args) => (await import('./serve.js')).serve(...args));
}
