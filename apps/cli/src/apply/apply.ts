import { isDeepStrictEqual } from 'node:util';
import { hasCode, TorporError } from '#errors';
import type { TorporClient } from '#sdk';
import { refOf } from '../commands/names.js';
import { retryingConflicts } from '../commands/retry.js';
import { run } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { writableKinds } from '../kinds/index.js';
import { nameOf, type Resource } from '../kinds/kind.js';
import { pinImages, readManifest, type ValidDocument, validate } from '../manifest/index.js';
import { documentOf, printDocument } from '../output/resources.js';
import { say } from '../output/terminal.js';
import { inDependencyOrder } from './order.js';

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
  if (changed.length === 0 && !kind.manifest.rehearse) return ['unchanged', stored];
  const updated = await kind.manifest.update?.(client, { ...resource, metadata: stored.metadata });
  return updated ? ['updated', updated] : ['unchanged', stored];
}

const failingFor =
  (document: ValidDocument) =>
  (cause: unknown): never => {
    if (!(cause instanceof TorporError)) throw cause;
    throw new TorporError({
      ...cause,
      message: `Cannot apply ${labelOf(document)}: ${cause.message}`,
      cause,
    });
  };

type Forecast = { kind: string; name: string; outcome: string; steps: string[] };

/** Finds what each document would do, and so a change that is bound to be refused, before anything is written. */
async function forecast(client: TorporClient, documents: ValidDocument[]): Promise<Forecast[]> {
  const forecasts: Forecast[] = [];
  for (const document of documents) {
    const { kind, resource } = document;
    const { stored, changed } = await compare(client, document);
    const followsCreation = forecasts.some(({ outcome }) => outcome === 'created');
    const rehearsal = await kind.manifest
      .rehearse?.(client, resource, followsCreation)
      .catch(failingFor(document));
    const differs = rehearsal?.changed ?? changed.length > 0;
    const outcome = stored ? (differs ? 'updated' : 'unchanged') : 'created';
    forecasts.push({
      kind: kind.noun,
      name: nameOf(resource.metadata),
      outcome,
      steps: rehearsal?.steps ?? [],
    });
  }
  return forecasts;
}

async function printForecasts({ format }: Session, items: Forecast[]): Promise<void> {
  if (format) return printDocument({ items }, format);
  for (const { kind, name, outcome, steps } of items) {
    const isUnknown = kind === 'secret' && outcome === 'updated';
    say(`${kind} ${name} would be ${outcome}${isUnknown ? ', if its values differ' : ''}`);
    for (const step of steps) say(`  ${step}`);
  }
  say('This was a dry run, and nothing has changed.');
}

export const apply = run<Flags & { dryRun?: boolean }>(async (session) => {
  const { file = '', atespace, dryRun } = session.flags;
  const written = await readManifest(file, writableKinds, atespace);
  await pinImages(session, written);
  const documents = inDependencyOrder(validate(written));
  const forecasts = await forecast(session.client, documents);
  if (dryRun) return printForecasts(session, forecasts);

  for (const document of documents) {
    const [outcome, now] = await retryingConflicts(() => converge(session.client, document)).catch(
      failingFor(document),
    );
    await session.report(document.kind, refOf(document.resource), outcome, now);
  }
});
