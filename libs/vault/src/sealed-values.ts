import { hasBucket, namesIn, openBucket, unreachable, type VaultPlace } from './bucket.js';

/** A value as it is stored. Copying one needs no master key. */
export type SealedValue = { name: string; sealed: Uint8Array };

export async function* readSealedValues(place: VaultPlace): AsyncGenerator<SealedValue> {
  if (!(await hasBucket(place))) return;
  const bucket = await openBucket(place);
  for (const name of await namesIn(bucket)) {
    const entry = await bucket.values.get(name).catch(unreachable);
    if (entry?.operation === 'PUT') yield { name, sealed: entry.value };
  }
}

export async function writeSealedValues(
  place: VaultPlace,
  values: AsyncIterable<SealedValue>,
): Promise<void> {
  const bucket = await openBucket(place);
  for await (const { name, sealed } of values) await bucket.values.put(name, sealed).catch(unreachable);
}
