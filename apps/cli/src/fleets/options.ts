import { type Command, Option } from 'commander';
import { parseCount } from '../flags/numbers.js';

export const filterOptions = {
  selector: [
    '-l, --selector <selector>',
    'with these labels: key=value, key!=value, key in (a,b), key or !key',
  ],
  prefix: ['--prefix <text>', 'whose name starts with this'],
  contains: ['--contains <text>', 'whose name contains this'],
  state: ['--state <state,...>', 'in one of these states, such as running,crashed'],
  template: ['--template <[atespace/]name>', 'of this template'],
  worker: ['--worker <name>', 'that run or are paused on this worker'],
} as const;

export function withFilterOptions(command: Command, except?: keyof typeof filterOptions): Command {
  for (const [name, [flags, which]] of Object.entries(filterOptions))
    if (name !== except) command.option(flags, `only the actors ${which}`);
  return command;
}

export const detachOption = (): Option =>
  new Option('--detach', 'return at once, and let it run on the server');

export const yesOption = (): Option => new Option('-y, --yes', 'do not ask first, even on a terminal');

export const withOperationOptions = (command: Command): Command =>
  command
    .addOption(new Option('-A, --all-atespaces', 'select in every atespace').conflicts('atespace'))
    .option('--dry-run', 'only say what would happen to the selected actors')
    .option('--concurrency <count>', 'how many of them to work on at once, up to 64 (default: 8)', parseCount)
    .option('--max-failures <count>', 'halt once more of them than this have failed', parseCount)
    .addOption(detachOption());
