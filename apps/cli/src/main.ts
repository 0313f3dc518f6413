#!/usr/bin/env node
import { Command } from 'commander';
import { isSystemError, messageOf } from '#errors';
import { registerClusterCommands } from './cluster/index.js';
import { registerClientCommands } from './commands/index.js';
import { registerCompletion } from './completion/index.js';
import { registerConsole } from './console/index.js';
import { registerMachineCommands } from './machine/index.js';
import { printable } from './output/terminal.js';
import { registerUp } from './up/index.js';

function fail(error: unknown): void {
  process.stderr.write(`error: ${printable(messageOf(error))}\n`);
  process.exitCode = 1;
}

async function main(): Promise<void> {
  const program = new Command('torpor').description(
    'Runs many mostly idle, stateful, sandboxed programs: saves an idle one and wakes it on the next request.',
  );
  registerUp(program);
  registerConsole(program);
  registerClusterCommands(program);
  await registerClientCommands(program, process.argv.slice(2));
  registerMachineCommands(program);
  registerCompletion(program);
  await program.parseAsync();
}

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on('error', (error) => isSystemError(error, 'EPIPE') || fail(error));
process.stderr.on('error', () => undefined);

main().catch(fail);
