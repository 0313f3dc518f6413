import { create } from '@bufbuild/protobuf';
import type { Command } from 'commander';
import { hasReason } from '#errors';
import { ActorSettingsSchema, VolumeChoiceSchema } from '#protocol';
import type { TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { siblingName } from '../commands/names.js';
import { eachNamed } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { type Kind, nameOf, type Ref } from './kind.js';

type AttachFlags = Flags & { actor: string; as?: string };

async function onlyMountOf({ control }: TorporClient, actor: Ref): Promise<string> {
  const { status } = await control.getActor({ actor });
  const [only, ...others] = status?.actorVolumes.map(({ volumeName }) => volumeName) ?? [];
  if (!only) throw badInput(`The template of ${nameOf(actor)} has no volume with an externalVolumeTemplate.`);
  if (others.length > 0)
    throw badInput(
      `Say which of its template's volumes this is to be: --as ${[only, ...others].join(', or ')}.`,
    );
  return only;
}

async function choose(client: TorporClient, actor: Ref, name: string, volume: string): Promise<void> {
  const stored = await client.settings.getActorSettings({ actor }).catch((error: unknown) => {
    if (!hasReason(error, 'NO_SETTINGS')) throw error;
  });
  const settings = stored?.settings ?? create(ActorSettingsSchema, { metadata: actor });
  const others = settings.volumes.filter((choice) => choice.name !== name && choice.volume !== volume);
  const volumes = [...others, create(VolumeChoiceSchema, { name, volume })];
  await client.settings.applyActorSettings({ settings: { ...settings, volumes } });
}

/** It writes the choice into the actor's settings, and leaves the rest of them as they are. */
export function addAttachCommand(kind: Kind, command: Command): void {
  command
    .argument('<name>')
    .requiredOption(
      '--actor <name>',
      'the suspended actor that is to mount it, in place of its present volume',
    )
    .option('--as <name>', "the volume of the actor's template that it stands for, if there are several")
    .addHelpText('after', examples('attach volume shop/restored --actor alice'))
    .action(
      eachNamed<AttachFlags>(kind, 'attached', async ({ client, flags }, ref) => {
        const actor = { ...ref, name: siblingName('--actor', flags.actor, ref) };
        await choose(client, actor, flags.as ?? (await onlyMountOf(client, actor)), ref.name);
        return kind.get(client, ref);
      }),
    );
}
