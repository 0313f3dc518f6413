import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { parseWait } from '../flags/durations.js';
import { parseCount } from '../flags/numbers.js';
import { detachOption } from '../fleets/options.js';

type Commands = typeof import('./commands.js');

function stackCommand(parent: Command, name: string, description: string, action: keyof Commands): Command {
  return withClientOptions(parent.command(name))
    .description(description)
    .argument('<stack...>', 'ATESPACE/NAME, which may follow the word "stack"')
    .option('-a, --atespace <atespace>', 'the atespace, unless the name is written ATESPACE/NAME')
    .action(async (...args) => (await import('./commands.js'))[action](...args));
}

const revising = (command: Command): Command =>
  command.option('--dry-run', 'only show the steps').addOption(detachOption());

export function registerStackCommands(program: Command): void {
  const rollout = program
    .command('rollout')
    .description("follow, list or undo a stack's revisions")
    .addHelpText('after', examples('rollout status demo/team', 'rollout undo demo/team'));
  stackCommand(
    rollout,
    'status',
    'follow a rollout to its end, and fail unless the stack is then READY',
    'status',
  ).addHelpText('after', examples('rollout status demo/team'));
  stackCommand(rollout, 'history', 'list the revisions that are kept', 'history').addHelpText(
    'after',
    examples('rollout history demo/team', 'rollout history demo/team -o yaml'),
  );
  revising(stackCommand(rollout, 'undo', 'roll an earlier revision out again', 'undo'))
    .option('--to <revision>', 'which (default: the one before the present)', parseCount)
    .addHelpText('after', examples('rollout undo demo/team', 'rollout undo demo/team --to 2 --dry-run'));
  stackCommand(rollout, 'continue', 'go on after a halt, and try again to recover crashed members', 'goOn')
    .addOption(detachOption())
    .addHelpText('after', examples('rollout continue demo/team'));

  revising(
    stackCommand(
      program,
      'scale',
      'change the replicas of a stack, or of one of its roles or groups',
      'scale',
    ),
  )
    .requiredOption('--replicas <count>', 'how many there are to be', parseCount)
    .option('--role <name>', 'a role or scaling group (default: the whole stack)')
    .option('--step <count>', 'make or delete this many members at a time (default: all at once)', parseCount)
    .option('--interval <time>', 'between two steps (default: 10s)', parseWait)
    .addHelpText(
      'after',
      examples(
        'scale demo/team --role coder --replicas 8',
        'scale demo/team --role coder --replicas 2 --step 2 --interval 1m',
      ),
    );
}
