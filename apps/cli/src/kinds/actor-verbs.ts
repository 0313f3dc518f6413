import { create } from '@bufbuild/protobuf';
import type { Command } from 'commander';
import { labeled } from '#domain';
import { type Actor, PlainActionSchema } from '#protocol';
import type { TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { parseLabelChanges } from '../commands/labels.js';
import { targetOf } from '../commands/names.js';
import { eachNamed, run } from '../commands/run.js';
import type { Verb } from '../commands/verbs.js';
import { addBulk, type BulkFlags } from '../fleets/bulk.js';
import type { Kind, Ref } from './kind.js';

// The verbs that take either names or filters.

type VerbFlags = BulkFlags & { anyState?: boolean; reason?: string };

type OfOne = (client: TorporClient, actor: Ref, flags: VerbFlags) => Promise<{ actor?: Actor }>;

const lifecycle = [
  ['resume', 'is running', ({ control }, actor) => control.resumeActor({ actor })],
  ['suspend', 'is suspended', ({ control }, actor) => control.suspendActor({ actor })],
  ['pause', 'is paused', ({ control }, actor) => control.pauseActor({ actor })],
  ['revert', 'reverted, and is suspended', ({ control }, actor) => control.revertActor({ actor })],
  ['restart', 'restarted', ({ operator }, actor) => operator.restartActor({ actor })],
  [
    'hold',
    'is held: what is asleep stays asleep',
    ({ operator }, actor, { reason }) => operator.holdActor({ actor, reason }),
  ],
  ['release', 'is released', ({ operator }, actor) => operator.releaseActor({ actor })],
] as const satisfies [Verb, outcome: string, OfOne][];

const isLabelChange = (word: string): boolean => /=|-$/.test(word);

function labelChangeOf(words: string[]): ReturnType<typeof parseLabelChanges> {
  if (words.some(isLabelChange)) return parseLabelChanges(words.filter(isLabelChange));
  throw badInput('Say what to change: key=value sets a label, and key- removes one.');
}

export function addActorVerbs(on: (verb: Verb) => Command, kind: Kind): void {
  on('hold').option('--reason <text>', 'why, for those whose resume is refused');
  for (const [verb, outcome, ofOne] of lifecycle) {
    const command = on(verb)
      .argument('<name...>')
      .addHelpText('after', examples(`${verb} actor shop/alice`, `${verb} actors alice bob -a shop`));
    addBulk<VerbFlags>(command, {
      named: eachNamed<VerbFlags>(kind, outcome, async ({ client, flags }, ref) => {
        const { actor } = await (ofOne as OfOne)(client, ref, flags);
        return actor && labeled(actor);
      }),
      actionOf: ({ reason }) =>
        verb === 'hold'
          ? { case: verb, value: { reason } }
          : { case: verb, value: create(PlainActionSchema) },
    });
  }

  addBulk<VerbFlags>(on('delete').option('--any-state', 'delete it even if it is not suspended or crashed'), {
    named: eachNamed(kind, 'deleted', async ({ client, flags }, ref) => kind.delete?.(client, ref, flags)),
    actionOf: ({ anyState }) => ({ case: 'delete', value: { anyState } }),
  });

  const label = on('label')
    .argument('<word...>', 'names, then key=value to set a label, or key- to remove one')
    .addHelpText('after', examples('label actor shop/alice tier=gold trial-'));
  addBulk(label, {
    isName: (word) => !isLabelChange(word),
    named: run(async (session, words) => {
      const change = labelChangeOf(words);
      const names = words.filter((word) => !isLabelChange(word));
      for (const ref of names.map((name) => targetOf(kind, name, session.flags.atespace))) {
        const { actor, changed } = await session.client.fleets.labelActor({ actor: ref, change });
        await session.report(kind, ref, changed ? 'labeled' : 'unchanged', actor);
      }
    }),
    actionOf: (_flags, words) => ({ case: 'label', value: labelChangeOf(words) }),
  });
}
