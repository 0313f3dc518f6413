import { isDeepStrictEqual } from 'node:util';
import { create } from '@bufbuild/protobuf';
import { labeled, present, unlabeled } from '#domain';
import {
  ActorState,
  CreateLabeledActorRequestSchema,
  DescribeActorResponseSchema,
  type LabeledActor,
  LabeledActorSchema,
  ObjectRefSchema,
  type Selector,
  SelectorSchema,
} from '#protocol';
import type { TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { formatLabels, parseLabels } from '../commands/labels.js';
import { parseRef, refOf, targetOf } from '../commands/names.js';
import { repeatedOption } from '../commands/options.js';
import { retryingConflicts } from '../commands/retry.js';
import { eachNamed, run } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { addSearch, searchActors } from '../fleets/search.js';
import { formatDescription } from '../output/description.js';
import { printMessage } from '../output/resources.js';
import { addActorVerbs } from './actor-verbs.js';
import { nameOf, type Ref, type Writable } from './kind.js';

type ActorFlags = Flags & {
  template?: string;
  tag?: string;
  selector?: string;
  label?: string[];
  anyState?: boolean;
};

function selectorOf(text = ''): Selector | undefined {
  return text === '' ? undefined : create(SelectorSchema, { matchLabels: parseLabels(text) });
}

async function createActor(
  { client, flags }: Session<ActorFlags>,
  metadata: Ref,
): Promise<LabeledActor | undefined> {
  const { template = '', tag, selector, label } = flags;
  const created = await client.fleets.createLabeledActor({
    actor: {
      metadata,
      labels: label && parseLabels(label.join(',')),
      actorTemplate: parseRef(template, metadata.atespace),
      sourceTag: tag === undefined ? undefined : parseRef(tag, metadata.atespace),
      workerSelector: selectorOf(selector),
    },
  });
  return created.actor;
}

/** An update that changes nothing else would take up a template that was made again, and so discard the memory. */
async function converge(client: TorporClient, wanted: LabeledActor): Promise<LabeledActor | undefined> {
  const ref = refOf(wanted);
  const { actor: stored } = await client.fleets.getLabeledActor({ actor: ref });
  const definitionOf = (each?: LabeledActor): unknown => [
    nameOf(each?.actorTemplate),
    formatLabels(each?.workerSelector?.matchLabels ?? {}),
  ];
  if (!isDeepStrictEqual(definitionOf(stored), definitionOf(wanted)))
    await client.control.updateActor({ actor: unlabeled(wanted) });
  return (await client.fleets.labelActor({ actor: ref, change: { set: wanted.labels, replace: true } }))
    .actor;
}

function updateActor(
  { client, flags: { template, selector } }: Session<ActorFlags>,
  ref: Ref,
): Promise<LabeledActor> {
  if (template === undefined && selector === undefined)
    throw badInput('Say what to change: --template or --selector.');
  return retryingConflicts(async () => {
    const actor = present((await client.fleets.getLabeledActor({ actor: ref })).actor);
    if (template !== undefined)
      actor.actorTemplate = create(ObjectRefSchema, parseRef(template, ref.atespace));
    if (selector !== undefined) actor.workerSelector = selectorOf(selector);
    return labeled(await client.control.updateActor({ actor: unlabeled(actor) }), actor.labels);
  });
}

async function describe({ client, flags, format }: Session, [name = '']: string[]): Promise<void> {
  const description = await client.operator.describeActor({ actor: targetOf(actor, name, flags.atespace) });
  if (format) await printMessage(DescribeActorResponseSchema, description, format);
  else process.stdout.write(formatDescription(description));
}

export const actor: Writable<LabeledActor> = {
  schema: LabeledActorSchema,
  documentKind: 'Actor',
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
  get: async ({ fleets }, actor) => (await fleets.getLabeledActor({ actor })).actor,
  delete: async ({ control }, actor, { anyState }: ActorFlags) =>
    labeled(await control.deleteActor({ actor, anyState })),
  list: { key: 'actors', items: searchActors },
  manifest: {
    request: CreateLabeledActorRequestSchema,
    create: async ({ fleets }, actor) => (await fleets.createLabeledActor({ actor })).actor,
    update: converge,
    fixed: ['sourceTag'],
    needs: ({ sourceTag }) => ({ noun: 'tag', ref: sourceTag }),
  },
  commands(on) {
    addSearch(on('get'), actor);
    on('create')
      .argument('<name...>')
      .requiredOption('--template <[atespace/]name>', 'what it runs')
      .option('--tag <[atespace/]name>', 'the snapshot to start from')
      .option('--selector <key=value,...>', 'run it only on workers with these labels')
      .addOption(repeatedOption('--label <key=value>', 'a label of its own'))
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
    on('describe')
      .argument('<name>')
      .addHelpText('after', examples('describe actor shop/alice'))
      .action(run(describe));
    addActorVerbs(on, actor);
  },
};
