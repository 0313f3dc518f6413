import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { type Scope, wildcard } from '#access';
import { pause } from '#concurrency';
import {
  expireMeter,
  globalRef,
  identityOf,
  linesPerMeter,
  meterKind,
  meterLifeMs,
  readMeter,
  storageRefreshMs,
} from '#domain';
import { Resources } from '#event-store';
import { Background } from '#messaging';
import { type Account, Accounts, Catalog, meterListing, type Payer, Usage } from '#projections';
import { MeterLineSchema } from '#protocol';

const firstAfterMs = 60_000;
const intervalMs = 15 * 60_000;
const roundsPerDay = 96;
/** Beyond this many changed atespaces, all are measured. */
const changedLimit = 10_000;

/**
 * Records how much each atespace stores, when that has changed. Replicas may each record the same level, which
 * counts once. What a process had noted before it died is found by the next one's first round.
 */
@Injectable()
export class StorageLevels implements OnApplicationBootstrap {
  private changed = new Set<string>();

  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly accounts: Accounts,
    private readonly usage: Usage,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.background.keep('The record of stored bytes', async (signal) => {
      for (let round = 0; ; round++) {
        await pause(round === 0 ? firstAfterMs : intervalMs, signal);
        const { changed } = this;
        this.changed = new Set();
        const isFull = round % roundsPerDay === 0 || changed.size >= changedLimit;
        if (isFull || changed.size > 0) await this.record(isFull ? wildcard : [...changed]);
        if (isFull) await this.expireMeters(Date.now());
      }
    });
  }

  noteChange(atespace: string): void {
    if (this.changed.size < changedLimit) this.changed.add(atespace);
  }

  async record(within: Scope): Promise<void> {
    for (let after: Payer | undefined; !this.background.signal.aborted; ) {
      const now = Date.now();
      const period = { since: now, until: now };
      const { records, more } = await this.accounts.page(period, { within, after, limit: linesPerMeter });
      const stored = await this.usage.storedBytesOfEach(records.map(({ name }) => name));
      const levelOf = ({ name, deleted }: Account): bigint => (deleted ? 0n : (stored.get(name) ?? 0n));
      const isStale = ({ storedBytes, storedAt }: Account): boolean =>
        storedBytes > 0 && now - Number(storedAt) > storageRefreshMs;
      const lines = records
        .filter((account) => levelOf(account) !== BigInt(account.storedBytes) || isStale(account))
        .map((account) =>
          create(MeterLineSchema, {
            atespace: account.name,
            atespaceUid: account.uid,
            storedBytes: levelOf(account),
          }),
        );
      const reading = { id: randomUUID(), time: timestampFromMs(now), worker: '', lines };
      await this.resources.execute(meterKind, globalRef(reading.id), (meter) => readMeter(meter, reading));
      if (!more) return;
      after = records.at(-1);
    }
  }

  async expireMeters(now: number): Promise<void> {
    const matching = { time: { $lt: new Date(now - meterLifeMs) } };
    for (let more = true; more && !this.background.signal.aborted; ) {
      const page = await this.catalog.page(meterListing, { matching, limit: 100 });
      for (const meter of page.records)
        await this.resources.changeIfPresent(meterKind, identityOf(meter), expireMeter);
      more = page.more;
    }
  }
}
