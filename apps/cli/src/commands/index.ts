import type { Command } from 'commander';
import { registerAccessCommands } from '../access/index.js';
import { registerActorLogCommands } from '../actor-logs/index.js';
import { registerApply } from '../apply/index.js';
import { registerAudit } from '../audit/index.js';
import { registerBackupCommands } from '../backup/index.js';
import { registerBlueprintCommands } from '../blueprints/index.js';
import { registerCheckCommands } from '../check/index.js';
import { registerFleetCommands } from '../fleets/index.js';
import { registerGc } from '../gc/index.js';
import { registerImageCommands } from '../images/index.js';
import { registerInsideCommands } from '../inside/index.js';
import { registerInvokeCommand } from '../invoke/index.js';
import { registerKeysCommands } from '../keys/index.js';
import { registerLiveCommands } from '../live/index.js';
import { registerLogCommands } from '../log/index.js';
import { registerMcp } from '../mcp/index.js';
import { registerPurge } from '../purge/index.js';
import { registerRegistryCommands } from '../registries/index.js';
import { registerStackCommands } from '../stacks/index.js';
import { registerStatusCommands } from '../status/index.js';
import { registerTimelineCommands } from '../timeline/index.js';
import { registerWebhookCommands } from '../webhooks/index.js';
import { examples } from './examples.js';
import { addGlobalOptions } from './options.js';
import { verbs } from './verbs.js';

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
  registerAudit(program);
  registerPurge(program);
  registerFleetCommands(program);
  registerBlueprintCommands(program);
  registerStackCommands(program);
  registerGc(program);
  registerStatusCommands(program);
  registerKeysCommands(program);
  registerBackupCommands(program);
  registerCheckCommands(program);
  registerLogCommands(program);
  registerWebhookCommands(program);
  registerMcp(program);

  // The nouns bring in the whole protocol, which takes several times longer to load than all the rest.
  if (words.some((word) => verbCommands.has(word))) (await import('./nouns.js')).registerNouns(verbCommands);
}
