import type { Command } from 'commander';

export function registerMachineCommands(program: Command): void {
  program
    .command('setup')
    .description('find or fetch the servers and runsc, and compile the sandbox relay')
    .action(async () => (await import('./setup.js')).setup());
  program
    .command('doctor')
    .description('check that this machine can run Torpor, and say how to mend what it lacks')
    .action(async () => (await import('./doctor.js')).doctor());
}
