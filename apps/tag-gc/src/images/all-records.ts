import { type Ref, type ResourceRecord, refOf } from '#domain';
import type { Catalog, Listing } from '#projections';

export async function* allRecords<State extends ResourceRecord>(
  catalog: Catalog,
  listing: Listing<State>,
  within?: string[],
): AsyncGenerator<State> {
  for (let after: Ref | undefined; ; ) {
    const { records, more } = await catalog.page(listing, { within, after, limit: 1000 });
    yield* records;
    if (!more) return;
    after = refOf(records.at(-1)?.metadata);
  }
}
