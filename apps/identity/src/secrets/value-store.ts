import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { allBackups, backupKind, backupsUnderWay, describe, type Kind } from '#domain';
import { hasCode, TorporError } from '#errors';
import { Resources } from '#event-store';
import { Vault } from '#vault';
import { type Owner, prefixOf } from './value-names.js';
import { decodeValues, encodeValues, type Values } from './values.js';

/** Values in the vault that the log is yet to refer to. */
export type Draft = {
  valueId: string;
  /** To be called when deciding: after a long stall, the sweep may have taken the values for abandoned. */
  checkFresh(): void;
};

const draftLifeMs = 60_000;

/** Keeps resources' values in the vault. They are written before the log refers to them, and destroyed after. */
@Injectable()
export class ValueStore {
  constructor(
    private readonly vault: Vault,
    private readonly resources: Resources,
  ) {}

  /** Stores the values, then has `commit` append what refers to them. */
  async deposit<Result>(
    owner: Owner,
    values: Values,
    commit: (draft: Draft) => Promise<Result>,
  ): Promise<Result> {
    const valueId = randomUUID();
    const staleAt = performance.now() + draftLifeMs;
    await this.vault.change(prefixOf(owner) + valueId, async (stored) => stored ?? encodeValues(values));
    const checkFresh = (): void => {
      if (performance.now() > staleAt) throw tookTooLong(owner);
    };
    try {
      return await commit({ valueId, checkFresh });
    } catch (error) {
      // After any other failure the append may have happened, and the sweep finds out.
      if (hasCode(error, 'ABORTED', 'ALREADY_EXISTS', 'NOT_FOUND', 'FAILED_PRECONDITION'))
        await this.destroy(owner, [valueId]).catch(() => {});
      throw error;
    }
  }

  /** Undefined if the resource has let go of the values since its record was read. */
  async read(owner: Owner & { kind: Kind }, valueId: string): Promise<Values | undefined> {
    const stored = await this.vault.read(prefixOf(owner) + valueId);
    if (stored) return decodeValues(stored);
    const record = await this.resources.find(owner.kind, owner.identity);
    if (!record || !owner.kind.valueIds?.(record).includes(valueId)) return undefined;
    throw new TorporError({
      code: 'DATA_LOSS',
      reason: 'VALUES_LOST',
      message: `The vault lacks values of the ${describe(owner.kind, owner.identity)}. Set them again, or restore a backup.`,
    });
  }

  /**
   * Destroys values that the log no longer refers to: these, or all of a resource. False if they are left
   * to the sweep, because a backup under way may have a log that still does.
   */
  async destroy(owner: Owner, valueIds?: string[]): Promise<boolean> {
    if (backupsUnderWay(await this.resources.find(backupKind, allBackups)).length > 0) return false;
    const prefix = prefixOf(owner);
    for (const name of valueIds?.map((id) => prefix + id) ?? (await this.vault.namesUnder(prefix)))
      await this.vault.destroy(name);
    return true;
  }
}

const tookTooLong = ({ kind, identity }: Owner): TorporError =>
  new TorporError({
    code: 'ABORTED',
    reason: 'WRITE_TOO_SLOW',
    message: `Storing the ${describe(kind, identity)} took over a minute, so nothing was changed. Try again.`,
  });
