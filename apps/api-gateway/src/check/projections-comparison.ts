import { Injectable } from '@nestjs/common';
import {
  allKinds,
  formatRef,
  globalRef,
  identityOf,
  type Kind,
  type Ref,
  type ResourceRecord,
} from '#domain';
import { allListings, type Listing, ProjectedRows, wrongColumns } from '#projections';
import { type Comparison, type Difference, type Inquiry, someOf } from './comparison.js';
import { LoggedStates } from './logged-states.js';

type Row = Parameters<typeof wrongColumns>[1];

const pageSize = 250;
const holdersAtOnce = 200_000;
const holdingKinds = allKinds.filter(({ holds }) => holds);

const inCatalog = (reason: string, difference: string): Difference => ({
  reason,
  difference,
  remedy: 'Rebuild the projection with "torpor replay catalog".',
});

const inHolds = (reason: string, difference: string): Difference => ({
  reason,
  difference,
  remedy: 'Rebuild the projection with "torpor replay holds".',
});

function rowDifference(listing: Listing, state?: ResourceRecord, row?: Row): Difference | undefined {
  if (!state) return row && inCatalog('ROW_STRAY', 'The catalog lists it, but the log has no such resource.');
  if (!row) return inCatalog('ROW_MISSING', 'It is in the log, but not in the catalog.');
  const wrong = wrongColumns(listing, row, state);
  if (wrong.length === 0) return undefined;
  return inCatalog('ROW_DIFFERS', `Its row in the catalog differs from the log in ${someOf(wrong)}.`);
}

function holdsDifference(
  kind: Kind,
  state: ResourceRecord,
  held: Map<string, Set<string>>,
): Difference | undefined {
  const expected = new Set(kind.holds?.(state));
  const actual = held.get(identityOf(state).uid) ?? new Set();
  const missing = [...expected].filter((key) => !actual.has(key)).sort();
  if (missing.length > 0)
    return inHolds(
      'HOLD_MISSING',
      `Its hold on ${someOf(missing)} is not recorded, so collection may delete that.`,
    );
  const stray = [...actual].filter((key) => !expected.has(key)).sort();
  if (stray.length === 0) return undefined;
  return inHolds('HOLD_STRAY', `It is recorded as holding ${someOf(stray)}, which it does not need.`);
}

/** Postgres has a true row for each resource and each hold, and no other. */
@Injectable()
export class ProjectionsComparison implements Comparison {
  readonly part = 'projections';

  constructor(
    private readonly states: LoggedStates,
    private readonly rows: ProjectedRows,
  ) {}

  async run(inquiry: Inquiry): Promise<void> {
    for (const listing of allListings) {
      await this.compareRows(listing, inquiry);
      await this.findStrayRows(listing, inquiry);
    }
    for (const kind of holdingKinds) await this.compareHolds(kind, inquiry);
    await this.findStrayHolders(inquiry);
  }

  private async compareRows(listing: Listing, inquiry: Inquiry): Promise<void> {
    for await (const states of this.states.all(listing.kind, inquiry.signal)) {
      inquiry.count(states.length);
      const rows = await this.rows.catalogRows(listing, states.map(identityOf));
      for (const state of states) {
        const ref = identityOf(state);
        if (rowDifference(listing, state, rows.get(formatRef(ref))))
          await this.suspectRow(listing, ref, inquiry);
      }
    }
  }

  private async findStrayRows(listing: Listing, inquiry: Inquiry): Promise<void> {
    for (let after: Ref | undefined; ; ) {
      inquiry.signal.throwIfAborted();
      const refs = await this.rows.catalogRefs(listing, after, pageSize);
      const states = await Promise.all(refs.map((ref) => this.states.one(listing.kind, ref)));
      for (const ref of refs.filter((_, index) => !states[index]))
        await this.suspectRow(listing, ref, inquiry);
      if (refs.length < pageSize) return;
      after = refs.at(-1);
    }
  }

  private suspectRow(listing: Listing, ref: Ref, inquiry: Inquiry): Promise<void> {
    return inquiry.suspect(
      this.states.suspect(listing.kind, ref, 'row', async (state) =>
        rowDifference(listing, state, (await this.rows.catalogRows(listing, [ref])).get(formatRef(ref))),
      ),
    );
  }

  private async compareHolds(kind: Kind, inquiry: Inquiry): Promise<void> {
    const compare = async (state?: ResourceRecord): Promise<Difference | undefined> =>
      state && holdsDifference(kind, state, await this.rows.holdsOf([identityOf(state).uid]));
    for await (const states of this.states.all(kind, inquiry.signal)) {
      const held = await this.rows.holdsOf(states.map((state) => identityOf(state).uid));
      for (const state of states.filter((each) => holdsDifference(kind, each, held)))
        await inquiry.suspect(this.states.suspect(kind, identityOf(state), 'holds', compare));
    }
  }

  /** The log cannot be asked for a uid, so it is read through for each portion of them. */
  private async findStrayHolders(inquiry: Inquiry): Promise<void> {
    for (let after = ''; ; ) {
      const holders = await this.rows.holders(after, holdersAtOnce);
      const unknown = new Set(holders);
      for (const kind of holdingKinds) {
        for await (const states of this.states.all(kind, inquiry.signal))
          for (const state of states) unknown.delete(identityOf(state).uid);
      }
      for (const uid of unknown)
        await inquiry.suspect({ kind: 'resource', ref: globalRef(uid), look: () => this.strayHolds(uid) });
      if (holders.length < holdersAtOnce) return;
      after = holders.at(-1) ?? '';
    }
  }

  private async strayHolds(uid: string): Promise<Difference | undefined> {
    const keys = [...((await this.rows.holdsOf([uid])).get(uid) ?? [])].sort();
    if (keys.length === 0) return undefined;
    return inHolds('HOLD_STRAY', `The log has no resource with this uid, yet it holds ${someOf(keys)}.`);
  }
}
