#!/usr/bin/env node
import { Command } from 'commander';
import { isSystemError, messageOf } from '#errors';
import { registerMachineCommands } from './machine/index.js';
import { registerUp } from './up/index.js';

const program = new Command('torpor').description(
  'Runs many mostly idle, stateful, sandboxed programs: saves an idle one and wakes it on the next request.',
);
registerUp(program);
registerMachineCommands(program);

// A reader that has seen enough, such as `head`, is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (!isSystemError(error, 'EPIPE')) process.exitCode = 1;
  });
}

program.parseAsync().catch((error: unknown) => {
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
});
