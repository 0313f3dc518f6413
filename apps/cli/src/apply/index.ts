import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { fileOption, waitOption, withClientOptions } from '../commands/options.js';

export function registerApply(program: Command): void {
  withClientOptions(program.command('apply'))
    .description('create or update the resources in a manifest')
    .addOption(fileOption())
    .option('-a, --atespace <atespace>', 'for the documents that name none')
    .addOption(waitOption("each template's golden snapshot is built, and each stack rolled out"))
    .option('--dry-run', "only say what would change, with each stack's steps")
    .addHelpText('after', examples('apply -f shop.yaml', 'get actors -a shop -o yaml | torpor apply -f -'))
    .action(async (...args) => (await import('./apply.js')).apply(...args));
}
