import { type Command, Option } from 'commander';
import { examples } from '../commands/examples.js';
import { repeatedOption, withClientOptions } from '../commands/options.js';
import { parseWait } from '../flags/durations.js';
import { parsePort } from '../flags/numbers.js';

export function registerInvokeCommand(program: Command): void {
  const timeout = new Option(
    '--timeout <time>',
    'how long to wait; an awake actor has 30s unless set, and 5m at most',
  ).argParser(parseWait);
  withClientOptions(program.command('invoke'), timeout)
    .description('send an actor one HTTP request through the API, and print its answer')
    .argument('<actor>', 'NAME or ATESPACE/NAME')
    .argument('[path]', 'with its query, if any', '/')
    .option('-a, --atespace <atespace>', 'the atespace, unless the actor is written ATESPACE/NAME')
    .option('-X, --method <method>', 'default: GET, or POST with --body')
    .addOption(repeatedOption('-H, --header <header>', 'NAME: VALUE'))
    .option('--body <text>', 'what to send')
    .option('--port <port>', "default: the one in the actor's settings", parsePort)
    .addHelpText('after', examples('invoke shop/alice', 'invoke shop/alice /items --body milk'))
    .action(async (...args) => (await import('./invoke.js')).invoke(...args));
}
