import { Argument, type Command } from 'commander';
import { examples } from '../commands/examples.js';
import { say } from '../output/terminal.js';
import { candidatesFor } from './candidates.js';
import { scripts } from './scripts.js';

export function registerCompletion(program: Command): void {
  program
    .command('completion')
    .description('print the script that completes commands and names in a shell')
    .addArgument(new Argument('<shell>').choices(Object.keys(scripts)))
    .addHelpText(
      'after',
      examples(
        'completion bash > ~/.local/share/bash-completion/completions/torpor',
        'completion zsh > "$fpath[1]/_torpor"',
        'completion fish > ~/.config/fish/completions/torpor.fish',
      ),
    )
    .action((shell: string) => void process.stdout.write(scripts[shell] ?? ''));

  program
    .command('__complete [words...]', { hidden: true })
    .action(async (words: string[]) => (await candidatesFor(program, words)).forEach(say));
}
