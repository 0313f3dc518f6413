import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { parseOverlap } from '../flags/durations.js';

type Action = keyof typeof import('./actions.js');

export function registerBlueprintCommands(program: Command): void {
  const blueprint = program
    .command('blueprint')
    .description("render a blueprint's stacks again, or replace its secret");
  const add = (action: Action, description: string, example: string): Command =>
    withClientOptions(blueprint.command(action))
      .description(description)
      .argument('<name>')
      .addHelpText('after', examples(`blueprint ${action} ${example}`))
      .action(async (...args) => (await import('./actions.js'))[action](...args));

  add('refresh', 'render its stacks again, as when its process has new code', 'team');
  add('rotate', 'print a new secret', 'team --overlap 1h > team.secret').option(
    '--overlap <time>',
    'for how long the former secret holds too; 0s ends it at once (default: 24h)',
    parseOverlap,
  );
}
