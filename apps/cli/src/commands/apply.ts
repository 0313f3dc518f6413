import { isDeepStrictEqual } from 'node:util';
import { hasCode, TorporError } from '#errors';
import type { TorporClient } from '#sdk';
import { writableKinds } from '../kinds/index.js';
import { nameOf, type Resource } from '../kinds/kind.js';
import { pinImages, readManifest, type ValidDocument, validate } from '../manifest/index.js';
import { documentOf } from '../output/resources.js';
import { inDependencyOrder } from './apply-order.js';
import { refOf } from './names.js';
import { retryingConflicts } from './retry.js';
import { run } from './run.js';

type Comparison = { stored?: Resource; changed: string[] };

const labelOf = ({ kind, resource }: ValidDocument): string => `${kind.noun} ${nameOf(resource.metadata)}`;

/** Finds the fields in which the stored resource differs, and refuses if one of them cannot change. */
async function compare(client: TorporClient, document: ValidDocument): Promise<Comparison> {
  const { kind, resource } = document;
  const stored = await kind.get(client, refOf(resource)).catch((error: unknown) => {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
    return undefined;
  });
  if (!stored) return { changed: [] };

  const [present, wanted] = [documentOf(kind, stored), documentOf(kind, resource)];
  const changed = kind.schema.fields
    .map(({ jsonName }) => jsonName)
    .filter((key) => key !== 'metadata' && key !== 'status' && !isDeepStrictEqual(present[key], wanted[key]));
  const fixed = changed.filter((key) => !kind.manifest.update || kind.manifest.fixed?.includes(key));
  if (fixed.length > 0) {
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'IMMUTABLE',
      message:
        `${labelOf(document)} exists and differs in ${fixed.join(', ')}, which cannot be changed. ` +
        `Give the new one another name, or first run "torpor delete ${labelOf(document)}".`,
    });
  }
  return { stored, changed };
}

async function converge(
  client: TorporClient,
  document: ValidDocument,
): Promise<[outcome: string, now?: Resource]> {
  const { kind, resource } = document;
  const { stored, changed } = await compare(client, document);
  if (!stored) return ['created', await kind.manifest.create(client, resource)];
  if (changed.length === 0) return ['unchanged', stored];
  const updated = await kind.manifest.update?.(client, { ...resource, metadata: stored.metadata });
  return updated ? ['updated', updated] : ['unchanged', stored];
}

export const apply = run(async (session) => {
  const { file = '', atespace } = session.flags;
  const written = await readManifest(file, writableKinds, atespace);
  await pinImages(session, written);
  const documents = inDependencyOrder(validate(written));
  // A change that is bound to be refused is found before anything is written.
  for (const document of documents) await compare(session.client, document);

  for (const document of documents) {
    const [outcome, now] = await retryingConflicts(() => converge(session.client, document)).catch(
      (cause: unknown) => {
        if (!(cause instanceof TorporError)) throw cause;
        throw new TorporError({
          ...cause,
          message: `Cannot apply ${labelOf(document)}: ${cause.message}`,
          cause,
        });
      },
    );
    await session.report(document.kind, refOf(document.resource), outcome, now);
  }
});
