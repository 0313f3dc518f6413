import { backoff, pause } from '#concurrency';
import { hasReason, TorporError } from '#errors';
import { Bucket, type VaultPlace } from './bucket.js';
import { KeyRotation } from './key-rotation.js';
import type { MasterKeys } from './master-keys.js';

/** A value's name and age. `revision` orders all values by when they were written. */
export type Deposit = { name: string; revision: number; storedAt: Date };

const conflictAttempts = 30;
/** Outlasts the election of a leader. */
const openLimitMs = 30_000;

/**
 * Secret values by name, encrypted, in a JetStream key-value bucket. A name is a key of such a bucket, and a
 * prefix is the start of one, up to and with a dot.
 */
export class Vault {
  private constructor(
    private readonly bucket: Bucket,
    private readonly keys: MasterKeys,
    readonly rotation: KeyRotation,
  ) {}

  /** Makes the bucket if it is not there yet. A first key that is new to it encrypts from now on. */
  static async open(place: VaultPlace, keys: MasterKeys): Promise<Vault> {
    const giveUpAt = performance.now() + openLimitMs;
    for (let attempt = 0; ; attempt++) {
      try {
        const bucket = await Bucket.open(place);
        return new Vault(bucket, keys, await KeyRotation.join(bucket, keys));
      } catch (error) {
        // On a cluster, a bucket that another replica has just made has no leader yet.
        if (!hasReason(error, 'VAULT_UNAVAILABLE') || performance.now() > giveUpAt) throw error;
        await pause(backoff(attempt, 100, 2000));
      }
    }
  }

  async read(name: string): Promise<Buffer | undefined> {
    const entry = await this.bucket.get(name);
    return entry && this.keys.open(name, entry.sealed);
  }

  /** The stored value, made if there is none. Callers that race all get the same one. */
  async ensure(name: string, make: () => Promise<Buffer>): Promise<Buffer> {
    return (await this.read(name)) ?? this.change(name, async (current) => current ?? make());
  }

  /**
   * Stores what `decide` gives, unless that is nothing or the very buffer that it got. If another writer
   * comes first, it reloads and decides again.
   */
  async change<Next extends Buffer | undefined>(
    name: string,
    decide: (current: Buffer | undefined) => Promise<Next>,
  ): Promise<Next> {
    for (let attempt = 0; attempt < conflictAttempts; attempt++) {
      const entry = await this.bucket.get(name);
      const value = entry && this.keys.open(name, entry.sealed);
      const next = await decide(value);
      if (!next || next === value || (await this.store(name, next, entry?.revision ?? 0))) return next;
      await pause(backoff(attempt, 1, 100));
    }
    throw new TorporError({
      code: 'ABORTED',
      reason: 'TOO_MANY_WRITERS',
      message: `Too many callers are changing the vault's "${name}" at once. Try again.`,
    });
  }

  /** Removes a value for good, if it is there. */
  destroy(name: string): Promise<void> {
    return this.bucket.erase(name);
  }

  namesUnder(prefix: string): Promise<string[]> {
    return this.bucket.names(prefix);
  }

  /** Of the values under a prefix, the one that was written next after a revision. */
  nextUnder(prefix: string, revision: number): Promise<Deposit | undefined> {
    return this.bucket.next(revision, prefix);
  }

  private async store(name: string, value: Buffer, revision: number): Promise<boolean> {
    const keyId = await this.rotation.keyInUse();
    if (!(await this.bucket.replace(name, this.keys.seal(name, value, keyId), revision))) return false;
    // A rotation that began and ended during this write has not seen it.
    const keyNow = await this.rotation.keyInUse();
    if (keyNow !== keyId) await this.rotation.reseal(await this.bucket.get(name), keyNow);
    return true;
  }
}
