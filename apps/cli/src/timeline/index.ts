import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { wholeNumber } from '../flags/numbers.js';

const onActor = (command: Command, description: string): Command =>
  withClientOptions(command)
    .description(description)
    .argument('<actor>', 'NAME or ATESPACE/NAME')
    .option('-a, --atespace <atespace>', 'the atespace, unless the actor is written ATESPACE/NAME');

/** `history` is the verb that secrets and config maps have too. Without a noun, it is about an actor. */
export function registerTimelineCommands(program: Command, history: Command): void {
  onActor(
    history.command('actor', { isDefault: true }),
    "show an actor's events and points, with who and why",
  )
    .alias('actors')
    .option('--limit <n>', 'how many of its latest commands to show', wholeNumber(1, 1000), 50)
    .option('--points', 'show only the points')
    .addHelpText('after', examples('history shop/alice', 'history actor alice -a shop --points'))
    .action(async (...args) => (await import('./history.js')).history(...args));

  onActor(program.command('checkpoint'), 'save an actor as a point to return to, without stopping it')
    .option('--name <name>', 'a name to use in place of its id')
    .option('--note <text>', 'why, for the history')
    .addHelpText('after', examples('checkpoint shop/alice', 'checkpoint shop/alice --name before-sale'))
    .action(async (...args) => (await import('./commands.js')).checkpoint(...args));

  onActor(program.command('rewind'), "return an actor's memory and files to a point")
    .requiredOption('--to <point>', 'an id or a name; "undo" takes back the last rewind')
    .option('--note <text>', 'why, for the history')
    .addHelpText('after', examples('rewind shop/alice --to 3', 'rewind shop/alice --to undo'))
    .action(async (...args) => (await import('./commands.js')).rewind(...args));

  onActor(program.command('fork'), 'make new actors with the memory and files of another')
    .argument('<new>', "the new actor's name, in the same atespace")
    .option('--at <point>', 'an id or a name (default: its present state)')
    .option('--count <n>', 'make this many, named NEW-1, NEW-2 and so on', wholeNumber(1, 100))
    .addHelpText('after', examples('fork shop/alice bob', 'fork shop/alice try --at before-sale --count 5'))
    .action(async (...args) => (await import('./commands.js')).fork(...args));

  onActor(program.command('forget'), 'delete points of an actor, and so free their data')
    .argument('<point...>', 'ids or names')
    .addHelpText('after', examples('forget shop/alice 3 before-sale'))
    .action(async (...args) => (await import('./commands.js')).forget(...args));
}
