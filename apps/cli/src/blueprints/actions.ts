import { RotateBlueprintSecretResponseSchema } from '#protocol';
import { targetOf } from '../commands/names.js';
import { eachNamed, run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { blueprint as kind } from '../kinds/blueprint.js';
import { showSecret } from '../output/show-secret.js';
import { overlapSecondsOf } from '../webhooks/overlap.js';

export const refresh = eachNamed(
  kind,
  'refreshed',
  async ({ client }, { name }) => (await client.blueprints.refreshBlueprint({ name })).blueprint,
);

export const rotate = run<Flags & { overlap?: string }>(async (session, [given = '']) => {
  const { name } = targetOf(kind, given, undefined);
  const { overlap } = session.flags;
  const overlapSeconds = overlap === undefined ? undefined : overlapSecondsOf(overlap);
  const response = await session.client.blueprints.rotateBlueprintSecret({ name, overlapSeconds });
  await showSecret(session, RotateBlueprintSecretResponseSchema, response, `blueprint ${name} rotated`);
});
