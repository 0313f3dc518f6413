import type { Command } from 'commander';

export function registerConsole(program: Command): void {
  program
    .command('console')
    .description('print a link that signs in, once, to the web console of the local "torpor up"')
    .option('--data <directory>', 'its data directory (default: $TORPOR_DATA or ~/.local/share/torpor)')
    .action(async (_, command: Command) =>
      (await import('./print-link.js')).printLink(command.optsWithGlobals()),
    );
}
