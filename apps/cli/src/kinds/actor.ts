import { create, type JsonObject, toJson } from '@bufbuild/protobuf';
import {
  type Actor,
  ActorSchema,
  ActorState,
  CreateActorRequestSchema,
  DescribeActorResponseSchema,
  ObjectRefSchema,
  type Selector,
  SelectorSchema,
} from '#protocol';
import { listActors } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { parseLabels } from '../commands/labels.js';
import { parseRef, targetOf } from '../commands/names.js';
import { retryingConflicts } from '../commands/retry.js';
import { eachNamed, run } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { formatDescription } from '../output/description.js';
import { printDocument } from '../output/resources.js';
import { addHoldCommands } from './hold-commands.js';
import { nameOf, type Ref, type Writable } from './kind.js';

type ActorFlags = Flags & { template?: string; tag?: string; selector?: string; anyState?: boolean };

function selectorOf(text = ''): Selector | undefined {
  return text === '' ? undefined : create(SelectorSchema, { matchLabels: parseLabels(text) });
}

function createActor({ client, flags }: Session<ActorFlags>, metadata: Ref): Promise<Actor> {
  const { template = '', tag, selector } = flags;
  return client.control.createActor({
    actor: {
      metadata,
      actorTemplate: parseRef(template, metadata.atespace),
      sourceTag: tag === undefined ? undefined : parseRef(tag, metadata.atespace),
      workerSelector: selectorOf(selector),
    },
  });
}

function updateActor(
  { client, flags: { template, selector } }: Session<ActorFlags>,
  ref: Ref,
): Promise<Actor> {
  if (template === undefined && selector === undefined)
    throw badInput('Say what to change: --template or --selector.');
  return retryingConflicts(async () => {
    const actor = await client.control.getActor({ actor: ref });
    if (template !== undefined)
      actor.actorTemplate = create(ObjectRefSchema, parseRef(template, ref.atespace));
    if (selector !== undefined) actor.workerSelector = selectorOf(selector);
    return client.control.updateActor({ actor });
  });
}

async function describe({ client, flags, format }: Session, [name = '']: string[]): Promise<void> {
  const description = await client.operator.describeActor({ actor: targetOf(actor, name, flags.atespace) });
  if (format) await printDocument(toJson(DescribeActorResponseSchema, description) as JsonObject, format);
  else process.stdout.write(formatDescription(description));
}

const lifecycle = [
  ['resume', 'resumeActor', 'is running'],
  ['suspend', 'suspendActor', 'is suspended'],
  ['pause', 'pauseActor', 'is paused'],
  ['revert', 'revertActor', 'reverted, and is suspended'],
] as const;

export const actor: Writable<Actor> = {
  schema: ActorSchema,
  noun: 'actor',
  aliases: ['actors'],
  summary: 'an instance of a template, with its own memory and files',
  scoped: true,
  columns: {
    STATE: ({ status }) => status && ActorState[status.state],
    TEMPLATE: ({ actorTemplate }) => nameOf(actorTemplate),
    WORKER: ({ status }) => status?.workerAssignment?.worker?.name,
  },
  trouble: ({ status }) => status?.crash?.message,
  get: ({ control }, actor) => control.getActor({ actor }),
  delete: ({ control }, actor, { anyState }: ActorFlags) => control.deleteActor({ actor, anyState }),
  list: { key: 'actors', items: (client, { atespace }) => listActors(client, { atespace }) },
  manifest: {
    request: CreateActorRequestSchema,
    create: ({ control }, actor) => control.createActor({ actor }),
    update: ({ control }, actor) => control.updateActor({ actor }),
    fixed: ['sourceTag'],
    needs: ({ sourceTag }) => ({ noun: 'tag', ref: sourceTag }),
  },
  commands(on) {
    on('create')
      .argument('<name...>')
      .requiredOption('--template <[atespace/]name>', 'what it runs')
      .option('--tag <[atespace/]name>', 'the snapshot to start from')
      .option('--selector <key=value,...>', 'run it only on workers with these labels')
      .addHelpText(
        'after',
        examples(
          'create actor shop/alice --template basket',
          'create actor bob -a shop --template basket --tag stocked',
        ),
      )
      .action(eachNamed(actor, 'created', createActor));
    on('update')
      .argument('<name...>')
      .option('--template <[atespace/]name>', 'what it runs from now on; it must be suspended')
      .option('--selector <key=value,...>', 'replaces its worker selector; "" removes it')
      .addHelpText('after', examples('update actor shop/alice --template basket-v2'))
      .action(eachNamed(actor, 'updated', updateActor));
    on('delete').option('--any-state', 'delete it even if it is not suspended or crashed');
    on('restart')
      .argument('<name...>')
      .addHelpText('after', examples('restart actor shop/alice'))
      .action(
        eachNamed(
          actor,
          'restarted',
          async ({ client }, ref) => (await client.operator.restartActor({ actor: ref })).actor,
        ),
      );
    on('describe')
      .argument('<name>')
      .addHelpText('after', examples('describe actor shop/alice'))
      .action(run(describe));
    addHoldCommands(on, actor, {
      example: 'shop/alice',
      hold: async ({ operator }, ref, reason) => (await operator.holdActor({ actor: ref, reason })).actor,
      release: async ({ operator }, ref) => (await operator.releaseActor({ actor: ref })).actor,
    });
    for (const [verb, method, outcome] of lifecycle) {
      on(verb)
        .argument('<name...>')
        .addHelpText('after', examples(`${verb} actor shop/alice`, `${verb} actors alice bob -a shop`))
        .action(
          eachNamed(
            actor,
            outcome,
            async ({ client }, ref) => (await client.control[method]({ actor: ref })).actor,
          ),
        );
    }
  },
};
