import type { Command } from 'commander';
import type { TorporClient } from '#sdk';
import { examples } from '../commands/examples.js';
import { eachNamed } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import type { Verb } from '../commands/verbs.js';
import type { Kind, Ref, Resource } from './kind.js';

type Holding = {
  example: string;
  hold(client: TorporClient, ref: Ref, reason: string | undefined): Promise<Resource | undefined>;
  release(client: TorporClient, ref: Ref): Promise<Resource | undefined>;
};

export function addHoldCommands(
  on: (verb: Verb) => Command,
  kind: Kind,
  { example, hold, release }: Holding,
): void {
  on('hold')
    .argument('<name...>')
    .option('--reason <text>', 'why, for those whose resume is refused')
    .addHelpText('after', examples(`hold ${kind.noun} ${example} --reason "under review"`))
    .action(
      eachNamed<Flags & { reason?: string }>(
        kind,
        'is held: what is asleep stays asleep',
        ({ client, flags }, ref) => hold(client, ref, flags.reason),
      ),
    );
  on('release')
    .argument('<name...>')
    .addHelpText('after', examples(`release ${kind.noun} ${example}`))
    .action(eachNamed(kind, 'is released', ({ client }, ref) => release(client, ref)));
}
