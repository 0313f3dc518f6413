import { randomUUID } from 'node:crypto';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import {
  checkGuards,
  checkNameIsFree,
  configMapKind,
  type Guards,
  headOf,
  identityOf,
  isVisible,
  notFound,
  numberOf,
  ownedBy,
  present,
  type Ref,
  secretKind,
  type ValueSetEvent,
  type ValueSetKind,
  valueSets,
} from '#domain';
import { hasReason } from '#errors';
import { type Creator, Purges, Reservations, Resources, type Target } from '#event-store';
import { currentPrincipal } from '#messaging';
import { type StackLink, type StoredVersion, type ValueSetRecord } from '#protocol';
import { type Draft, ValueStore } from './value-store.js';
import { areEqual, type Values } from './values.js';

export type Written = { record: ValueSetRecord; changed: boolean; created: boolean };

export type Reading = { record: ValueSetRecord; stored: StoredVersion; values: Values };

const writeAttempts = 12;

const authorship = (): valueSets.Authorship => ({
  principal: currentPrincipal(),
  createTime: timestampNow(),
});

function newValues({ valueId, checkFresh }: Draft, values: Values): valueSets.NewValues {
  checkFresh();
  return { ...authorship(), valueId, keys: [...values.keys()] };
}

/** Changes and reads secrets and config maps: their records in the log, and their values in the vault. */
@Injectable()
export class ValueSets {
  private readonly creators = new Map<ValueSetKind, Creator<ValueSetRecord, ValueSetEvent>>();

  constructor(
    private readonly resources: Resources,
    private readonly store: ValueStore,
    reservations: Reservations,
    purges: Purges,
  ) {
    for (const kind of [secretKind, configMapKind]) {
      this.creators.set(
        kind,
        reservations.creatorOf({
          kind,
          settle: (record, refusal) => valueSets.settle(kind, record, refusal),
        }),
      );
      purges.join(kind, (identity) => this.delete(kind, identity));
    }
  }

  /** Creates it, or else gives it these values. */
  async put(kind: ValueSetKind, ref: Ref, values: Values, { onlyNew = false } = {}): Promise<Written> {
    for (let attempt = 1; ; attempt++) {
      const current = await this.resources.find(kind, ref);
      if (onlyNew) checkNameIsFree(kind, current);
      try {
        return await (isVisible(current)
          ? this.replace(kind, current, values)
          : this.create(kind, ref, values));
      } catch (error) {
        const lostRace = hasReason(error, 'ALREADY_EXISTS', 'NOT_FOUND', 'TOO_MANY_WRITERS');
        if (!lostRace || attempt === writeAttempts) throw error;
        await pause(backoff(attempt, 5, 500));
      }
    }
  }

  async update(kind: ValueSetKind, target: Ref & Guards, values: Values): Promise<Written> {
    const current = await this.resources.get(kind, { atespace: target.atespace, name: target.name });
    checkGuards(kind, current, target);
    return this.replace(kind, current, values, target);
  }

  async rollBack(
    kind: ValueSetKind,
    ref: Ref,
    version: bigint,
  ): Promise<{ record: ValueSetRecord; formerVersion: bigint }> {
    const { before, after } = await this.resources.change(kind, ref, (record) =>
      valueSets.rollBack(kind, record, { ...authorship(), version }),
    );
    return { record: present(after), formerVersion: numberOf(headOf(before)) };
  }

  async delete(kind: ValueSetKind, target: Target, guards?: Guards): Promise<ValueSetRecord> {
    const { before } = await this.resources.change(kind, target, (record) =>
      valueSets.remove(kind, record, guards),
    );
    // The event sets this off too; a caller expects to find it done.
    await this.store.destroy({ kind, identity: identityOf(before) });
    return before;
  }

  /** One version with its values, or NOT_FOUND. Version 0 is the present one. */
  async read(kind: ValueSetKind, target: Target, version = 0n): Promise<Reading> {
    for (let attempt = 0; attempt < writeAttempts; attempt++) {
      const record = await this.resources.get(kind, target);
      const stored = valueSets.versionOf(kind, record, version);
      const values = await this.store.read({ kind, identity: identityOf(record) }, stored.valueId);
      if (values) return { record, stored, values };
    }
    throw notFound(kind, target);
  }

  async create(kind: ValueSetKind, ref: Ref, values: Values, stack?: StackLink): Promise<Written> {
    const identity = { ...ref, uid: randomUUID() };
    const record = await this.store.deposit({ kind, identity }, values, (draft) =>
      present(this.creators.get(kind))(ref, (current) =>
        ownedBy(stack, valueSets.reserve(kind, current, { identity, values: newValues(draft, values) })),
      ),
    );
    return { record, changed: true, created: true };
  }

  /** Compares the values themselves, since a hash in the log could be used to guess them. */
  private async replace(
    kind: ValueSetKind,
    current: ValueSetRecord,
    values: Values,
    guards?: Guards,
  ): Promise<Written> {
    const owner = { kind, identity: identityOf(current) };
    const head = headOf(current);
    const stored = await this.store.read(owner, head.valueId).catch((error: unknown) => {
      // New values are the way out of this.
      if (!hasReason(error, 'VALUES_LOST', 'VAULT_DAMAGED')) throw error;
    });
    if (stored && areEqual(stored, values)) return { record: current, changed: false, created: false };
    const { after } = await this.store.deposit(owner, values, (draft) =>
      this.resources.change(kind, owner.identity, (record) =>
        valueSets.update(kind, record, { after: numberOf(head), values: newValues(draft, values), guards }),
      ),
    );
    return { record: present(after), changed: true, created: false };
  }
}
