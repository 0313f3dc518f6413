import { type Command, Option } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { parseCount } from '../flags/numbers.js';

const nouns = [
  { noun: 'actor', source: 'actor', summary: "an actor's, also while it sleeps; the word may be left out" },
  { noun: 'actor-template', source: 'actorTemplate', summary: "that of a template's golden build" },
] as const;

const logExamples = examples(
  'logs shop/alice --tail 100 --follow',
  'logs actor alice -a shop -c app --since 10m --timestamps',
  'logs actor-template shop/basket',
);

export function registerActorLogCommands(program: Command): void {
  const logs = program
    .command('logs')
    .description("show what an actor's programs have printed")
    .addHelpText('after', `\n"torpor logs actor --help" lists the options.\n${logExamples}`);
  for (const { noun, source, summary } of nouns) {
    withClientOptions(logs.command(noun, { isDefault: noun === 'actor' }))
      .description(`show output: ${summary}`)
      .argument('<name>', 'NAME or ATESPACE/NAME')
      .option('-a, --atespace <atespace>', 'the atespace, unless the name is written ATESPACE/NAME')
      .option('-c, --container <name>', 'only that of this container')
      .addOption(new Option('--stream <stream>', 'only this stream').choices(['stdout', 'stderr']))
      .option('-f, --follow', 'go on with new lines, through sleep, moves and a restart of the gateway')
      .option('--tail <lines>', 'only the last so many lines', parseCount)
      .option('--since <when>', 'a duration such as 10m, or a time such as 2030-01-31T09:00Z')
      .option('--until <when>', 'the same, for where to stop')
      .option('-t, --timestamps', 'begin each line with its time')
      .addHelpText('after', logExamples)
      .action(async (...args) => (await import('./logs.js')).logsOf(source, noun)(...args));
  }
}
