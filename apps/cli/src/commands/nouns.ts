import { type Command, Option } from 'commander';
import { kinds } from '../kinds/index.js';
import type { Kind } from '../kinds/kind.js';
import { examples } from './examples.js';
import { withClientOptions } from './options.js';
import { eachNamed, getResources } from './run.js';
import type { Verb } from './verbs.js';

function nounCommand(verb: Command, { noun, aliases, summary, scoped }: Kind): Command {
  const existing = verb.commands.find((command) => command.name() === noun);
  if (existing) return existing;
  const command = verb
    .command(noun)
    .aliases(aliases)
    .summary(summary)
    .description(`${verb.description()}\n${noun}: ${summary}`);
  if (scoped)
    command.option('-a, --atespace <atespace>', 'the atespace, unless names are written ATESPACE/NAME');
  return withClientOptions(command);
}

function registerKind(kind: Kind, on: (verb: Verb) => Command): void {
  const named = `${kind.noun} ${kind.scoped ? 'ATESPACE/NAME' : 'NAME'}`;
  const listed = kind.list
    ? [`get ${kind.plural ?? `${kind.noun}s`}${kind.scoped ? ' -a ATESPACE' : ''}`]
    : [];
  on('get')
    .argument(kind.list ? '[name...]' : '<name...>')
    .addHelpText('after', examples(...listed, `get ${named} -o yaml`))
    .action(getResources(kind, kind.columns));
  if (kind.list && kind.scoped) {
    on('get').addOption(
      new Option('-A, --all-atespaces', 'list those of every atespace').conflicts('atespace'),
    );
  }
  on('delete')
    .argument('<name...>')
    .addHelpText('after', examples(`delete ${named}`))
    .action(eachNamed(kind, 'deleted', async ({ client, flags }, ref) => kind.delete?.(client, ref, flags)));
  kind.commands?.(on);
}

export function registerNouns(verbCommands: Map<string, Command>): void {
  for (const kind of kinds)
    registerKind(kind, (verb) => nounCommand(verbCommands.get(verb) as Command, kind));
}
