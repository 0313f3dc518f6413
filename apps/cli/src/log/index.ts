import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { listOption, withClientOptions } from '../commands/options.js';

function registerEvents(program: Command): void {
  withClientOptions(program.command('events'))
    .description('show what has happened, oldest first')
    .argument('[kind]', 'only events of this kind of resource, such as actor, template, tag or worker')
    .argument('[name]', 'only those of this resource: NAME or ATESPACE/NAME')
    .option('-a, --atespace <atespace>', 'only those of the resources in this atespace')
    .addOption(listOption('--type <types>', 'only these types'))
    .option(
      '--since <when>',
      'a duration such as 10m, a time such as 2030-01-31T09:00Z, or the last sequence seen',
    )
    .option('-f, --follow', 'go on with new events, also across a restart of the gateway')
    .addHelpText(
      'after',
      examples(
        'events actor demo/counter',
        'events --type ActorCrashed,WorkerLost --since 2h',
        'events -a demo --since 0s --follow -o json',
      ),
    )
    .action(async (...args) => (await import('./events.js')).events(...args));
}

function registerWatch(program: Command): void {
  withClientOptions(program.command('watch'))
    .description('show resources as they are, and then after each change')
    .argument('[kinds]', 'only these kinds, with commas between, such as actor,template')
    .argument('[name]', 'only this resource: NAME or ATESPACE/NAME')
    .option('-a, --atespace <atespace>', 'only the resources in this atespace')
    .addOption(listOption('--type <types>', 'only changes with an event of these types'))
    .option('--no-state', 'leave out the resources as they are now')
    .option('--cursor <cursor>', 'go on after a change that -o json has shown')
    .addHelpText('after', examples('watch actors -a demo', 'watch --type ActorCrashed --no-state -o json'))
    .action(async (...args) => (await import('./watch.js')).watch(...args));
}

function registerReplay(program: Command): void {
  withClientOptions(program.command('replay'))
    .description('rebuild projections from the log, while Torpor serves')
    .argument('[projection]', 'catalog, holds or worker-cache (default: all)')
    .option('--verify', "change nothing, and check that each message's state is the fold of the events")
    .addHelpText('after', examples('replay', 'replay catalog', 'replay --verify'))
    .action(async (...args) => (await import('./replay.js')).replay(...args));
}

function registerFailed(program: Command): void {
  const failed = program
    .command('failed')
    .description('see to the messages that a consumer could not handle');
  withClientOptions(failed.command('list'))
    .description('list them, with the error of each')
    .option('--consumer <name>', 'only those of this consumer')
    .addHelpText('after', examples('failed list', 'failed list -o json'))
    .action(async (...args) => (await import('./failed.js')).listFailed(...args));
  const verbs = {
    retry: 'have their consumers handle them again',
    dismiss: 'forget them without handling them',
  };
  for (const verb of ['retry', 'dismiss'] as const) {
    withClientOptions(failed.command(verb))
      .description(verbs[verb])
      .argument('[sequence...]', 'as the list shows it')
      .option('--all', 'every failed message')
      .option('--consumer <name>', 'only for this consumer')
      .addHelpText(
        'after',
        examples(`failed ${verb} 4711`, `failed ${verb} --all --consumer collect-after-actor`),
      )
      .action(async (...args) => (await import('./failed.js')).settleFailed(verb)(...args));
  }
}

export function registerLogCommands(program: Command): void {
  registerEvents(program);
  registerWatch(program);
  registerReplay(program);
  registerFailed(program);
}
