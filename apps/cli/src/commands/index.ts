import type { Command } from 'commander';
import { registerActorLogCommands } from '../actor-logs/index.js';
import { registerAuditCommands } from '../audit/index.js';
import { registerBackupCommands } from '../backup/index.js';
import { registerCheckCommands } from '../check/index.js';
import { registerFleetCommands } from '../fleets/index.js';
import { registerInsideCommands } from '../inside/index.js';
import { registerInvokeCommand } from '../invoke/index.js';
import { registerLiveCommands } from '../live/index.js';
import { registerLogCommands } from '../log/index.js';
import { registerMcp } from '../mcp/index.js';
import { registerStackCommands } from '../stacks/index.js';
import { registerTimelineCommands } from '../timeline/index.js';
import { registerAccessCommands } from './access-commands.js';
import { examples } from './examples.js';
import { registerImageCommands } from './image-commands.js';
import { registerKeysCommands } from './keys-commands.js';
import { addGlobalOptions, fileOption, waitOption, withClientOptions } from './options.js';
import { registerRegistryCommands } from './registry-commands.js';
import { registerStatusCommands } from './status-commands.js';
import { verbs } from './verbs.js';

function registerApply(program: Command): void {
  withClientOptions(program.command('apply'))
    .description('create or update the resources in a manifest')
    .addOption(fileOption())
    .option('-a, --atespace <atespace>', 'for the documents that name none')
    .addOption(waitOption("each template's golden snapshot is built, and each stack rolled out"))
    .option('--dry-run', "only say what would change, with each stack's steps")
    .addHelpText('after', examples('apply -f shop.yaml', 'get actors -a shop -o yaml | torpor apply -f -'))
    .action(async (...args) => (await import('./apply.js')).apply(...args));
}

function registerGc(program: Command): void {
  withClientOptions(program.command('gc'))
    .description('delete now the stored data that nothing needs, and say how much that was')
    .option('--dry-run', 'only say how much')
    .addHelpText('after', examples('gc --dry-run', 'gc'))
    .action(async (...args) => (await import('./gc.js')).gc(...args));
}

/** Registers every command that calls a server. */
export async function registerClientCommands(program: Command, words: string[]): Promise<void> {
  addGlobalOptions(program);
  program.addHelpText(
    'after',
    examples('up', 'apply -f shop.yaml', verbs.get.example, verbs.suspend.example, 'create actor --help'),
  );
  registerApply(program);
  const verbCommands = new Map(
    Object.entries(verbs).map(([verb, { summary, example }]) => [
      verb,
      program.command(verb).description(summary).addHelpText('after', examples(example)),
    ]),
  );
  registerInvokeCommand(program);
  registerTimelineCommands(program, verbCommands.get('history') as Command);
  registerLiveCommands(program, verbCommands.get('top') as Command);
  registerActorLogCommands(program);
  registerInsideCommands(program);
  registerImageCommands(program);
  registerRegistryCommands(program);
  registerAccessCommands(program);
  registerAuditCommands(program);
  registerFleetCommands(program);
  registerStackCommands(program);
  registerGc(program);
  registerStatusCommands(program);
  registerKeysCommands(program);
  registerBackupCommands(program);
  registerCheckCommands(program);
  registerLogCommands(program);
  registerMcp(program);

  // The nouns bring in the whole protocol, which takes several times longer to load than all the rest.
  if (words.some((word) => verbCommands.has(word))) (await import('./nouns.js')).registerNouns(verbCommands);
}
