import { RotateBlueprintSecretResponseSchema } from '#protocol';
import { targetOf } from '../commands/names.js';
import { eachNamed, run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { wholeSeconds } from '../flags/durations.js';
import { blueprint as kind } from '../kinds/blueprint.js';
import { showSecret } from '../output/show-secret.js';

export const refresh = eachNamed(
  kind,
  'refreshed',
  async ({ client }, { name }) => (await client.blueprints.refreshBlueprint({ name })).blueprint,
);

export const rotate = run<Flags & { overlap?: number }>(async (session, [given = '']) => {
  const { name } = targetOf(kind, given, undefined);
  const overlapSeconds = wholeSeconds(session.flags.overlap);
  const response = await session.client.blueprints.rotateBlueprintSecret({ name, overlapSeconds });
  await showSecret(session, RotateBlueprintSecretResponseSchema, response, `blueprint ${name} rotated`);
});
