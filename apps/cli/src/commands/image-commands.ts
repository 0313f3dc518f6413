import type { Command } from 'commander';
import { examples } from './examples.js';
import { withClientOptions } from './options.js';

export function registerImageCommands(program: Command): void {
  withClientOptions(program.command('image').description('make images').command('pack'))
    .description(
      'make an image from a folder and programs of this machine, store it, and print its reference',
    )
    .argument('<directory>', 'becomes /app')
    .option('--with <program...>', 'put on its PATH, with the libraries that they need')
    .addHelpText('after', examples('image pack ./counter --with node', 'image pack . --with python3 sh'))
    .action(async (...args) => (await import('./image-pack.js')).imagePack(...args));
}
