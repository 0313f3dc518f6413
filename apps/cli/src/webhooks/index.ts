import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { parseOverlap } from '../flags/durations.js';

type Action = keyof typeof import('./actions.js');

export function registerWebhookCommands(program: Command): void {
  const webhook = program
    .command('webhook')
    .description('test a webhook, replace its secret, and see to its failed deliveries');
  const add = (action: Action, description: string, example = ''): Command =>
    withClientOptions(webhook.command(action))
      .description(description)
      .argument('<name>')
      .option('-a, --atespace <atespace>', 'the atespace, unless the name is written ATESPACE/NAME')
      .addHelpText('after', examples(`webhook ${action} shop/ops ${example}`.trim()))
      .action(async (...args) => (await import('./actions.js'))[action](...args));
  const ofFailures = (command: Command): Command =>
    command.argument('[id...]', 'as "webhook failures" shows it').option('--all', 'every one in that list');

  add('ping', 'send a test event now');
  add('rotate', 'print a new secret', '--overlap 1h > ops.secret').option(
    '--overlap <time>',
    'for how long the former secret signs too; 0s ends it at once (default: 24h)',
    parseOverlap,
  );
  add('failures', 'list the deliveries that were given up');
  ofFailures(add('retry', 'send failed deliveries again', '--all'));
  ofFailures(add('dismiss', 'forget failed deliveries', '--all'));
  add('replay', 'send every event since a time again, in order', '--since 2h').requiredOption(
    '--since <when>',
    'a duration such as 10m, or a time such as 2030-01-31T09:00Z',
  );
}
