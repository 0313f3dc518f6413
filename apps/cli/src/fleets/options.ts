import type { Command } from 'commander';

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
