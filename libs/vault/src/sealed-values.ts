import { Bucket, hasBucket, type VaultPlace } from './bucket.js';

/** A value as it is stored. Copying one needs no master key. */
export type SealedValue = { name: string; sealed: Uint8Array };

export async function* readSealedValues(place: VaultPlace): AsyncGenerator<SealedValue> {
  if (!(await hasBucket(place))) return;
  const bucket = await Bucket.open(place);
  for (const name of await bucket.names()) {
    const entry = await bucket.get(name);
    if (entry) yield { name, sealed: entry.sealed };
  }
}

export async function writeSealedValues(
  place: VaultPlace,
  values: AsyncIterable<SealedValue>,
): Promise<void> {
  const bucket = await Bucket.open(place);
  for await (const { name, sealed } of values) await bucket.put(name, sealed);
}
