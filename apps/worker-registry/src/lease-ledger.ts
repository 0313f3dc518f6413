import { Injectable, type OnModuleInit } from '@nestjs/common';
import { type KV, StorageType } from 'nats';
import { z } from 'zod';
import { backoff, pause } from '#concurrency';
import { messageOf, TorporError } from '#errors';
import { isWriteConflict } from '#event-store';
import { Nats } from '#messaging';

const bucketName = 'TORPOR_LEASES';
const formatVersion = 1;
const conflictAttempts = 20;
/** Far longer than any lease. An ended one is known from the log. */
const keptMs = 24 * 60 * 60_000;

const stored = z.object({ version: z.literal(formatVersion), lengthMs: z.int(), revoked: z.boolean() });

/** `lengthMs` is what the worker was told. `revision` changes with each renewal, and is 0 before the first. */
export type LeaseEntry = { revision: number; lengthMs: number; revoked: boolean };

/**
 * Where replicas settle whether a lease was renewed or revoked first. Both are writes on the condition that
 * the entry has not moved, so a renewal that one replica grants cannot be overlooked by another.
 */
@Injectable()
export class LeaseLedger implements OnModuleInit {
  private bucket!: KV;

  constructor(private readonly nats: Nats) {}

  async onModuleInit(): Promise<void> {
    const { connection, replicas } = this.nats;
    // A direct get may be answered by a replica that is behind.
    const options = { history: 1, ttl: keptMs, storage: StorageType.File, allow_direct: false, replicas };
    this.bucket = await connection.jetstream().views.kv(bucketName, options).catch(unreachable);
  }

  async read(leaseId: string): Promise<LeaseEntry> {
    const entry = await this.bucket.get(leaseId).catch(unreachable);
    if (!entry) return { revision: 0, lengthMs: 0, revoked: false };
    return { ...stored.parse(entry.json()), revision: entry.revision };
  }

  /** Gives the new revision, or undefined if the lease is revoked. */
  async renew(leaseId: string, lengthMs: number): Promise<number | undefined> {
    // A worker may have missed the answer that shortened its lease, so the longest counts.
    const { before, revision } = await this.change(leaseId, (entry) => ({
      ...entry,
      lengthMs: Math.max(entry.lengthMs, lengthMs),
    }));
    return before.revoked ? undefined : revision;
  }

  /** Gives the entry as it was before. */
  async revoke(leaseId: string): Promise<LeaseEntry> {
    return (await this.change(leaseId, (entry) => ({ ...entry, revoked: true }))).before;
  }

  /** False if it was renewed after `seen` was read. */
  async revokeUnlessRenewed(leaseId: string, seen: LeaseEntry): Promise<boolean> {
    return seen.revoked || (await this.write(leaseId, { ...seen, revoked: true })) !== undefined;
  }

  private async change(
    leaseId: string,
    edit: (entry: LeaseEntry) => LeaseEntry,
  ): Promise<{ before: LeaseEntry; revision: number }> {
    for (let attempt = 0; attempt < conflictAttempts; attempt++) {
      const before = await this.read(leaseId);
      const revision = before.revoked ? before.revision : await this.write(leaseId, edit(before));
      if (revision !== undefined) return { before, revision };
      await pause(backoff(attempt, 1, 50));
    }
    return unreachable(new Error('too many replicas write at once'));
  }

  /** Undefined if another writer came first. */
  private write(leaseId: string, { revision, lengthMs, revoked }: LeaseEntry): Promise<number | undefined> {
    const value = JSON.stringify({ version: formatVersion, lengthMs, revoked });
    return this.bucket
      .put(leaseId, value, { previousSeq: revision })
      .catch((error: unknown) => (isWriteConflict(error) ? undefined : unreachable(error)));
  }
}

function unreachable(cause: unknown): never {
  throw new TorporError({
    code: 'UNAVAILABLE',
    reason: 'LEASES_UNAVAILABLE',
    message: `The bucket ${bucketName} did not answer (${messageOf(cause)}). Check NATS, then try again.`,
    cause,
  });
}
