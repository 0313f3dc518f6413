import { NatsError } from 'nats';
import { backoff, pause } from '#concurrency';
import { hasReason, TorporError } from '#errors';
import { type Bucket, namesIn, openBucket, unreachable, type VaultPlace } from './bucket.js';
import type { MasterKeys } from './master-keys.js';

type Entry = { value?: Buffer; revision: number };

/** An empty value that every vault has, by which a wrong master key is found before anything is written. */
const checkName = 'master-key-check';
const wrongLastSequence = 10071;
const conflictAttempts = 30;
/** Outlasts the election of a leader. */
const openLimitMs = 30_000;

/** Secret values by name, encrypted, in a JetStream key-value bucket. A name is a key of such a bucket. */
export class Vault {
  private constructor(
    private readonly bucket: Bucket,
    private readonly keys: MasterKeys,
  ) {}

  /** Makes the bucket if it is not there yet. Given older keys too, it moves every value to the newest. */
  static async open(place: VaultPlace, keys: MasterKeys): Promise<Vault> {
    const giveUpAt = performance.now() + openLimitMs;
    for (let attempt = 0; ; attempt++) {
      try {
        const vault = new Vault(await openBucket(place), keys);
        await vault.ensure(checkName, async () => Buffer.alloc(0));
        if (keys.hasOlderKeys) await vault.reseal();
        return vault;
      } catch (error) {
        // On a cluster, a bucket that another replica has just made has no leader yet.
        if (!hasReason(error, 'VAULT_UNAVAILABLE') || performance.now() > giveUpAt) throw error;
        await pause(backoff(attempt, 100, 2000));
      }
    }
  }

  async read(name: string): Promise<Buffer | undefined> {
    return (await this.load(name)).value;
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
    // The master key may have been replaced since this process started.
    await this.read(checkName);
    for (let attempt = 0; attempt < conflictAttempts; attempt++) {
      const { value, revision } = await this.load(name);
      const next = await decide(value);
      if (!next || next === value || (await this.store(name, next, revision))) return next;
      await pause(backoff(attempt, 1, 100));
    }
    throw new TorporError({
      code: 'ABORTED',
      reason: 'TOO_MANY_WRITERS',
      message: `Too many callers are changing the vault's "${name}" at once. Try again.`,
    });
  }

  /** Removes a value for good, if it is there. */
  async destroy(name: string): Promise<void> {
    await this.bucket.values.purge(name).catch(unreachable);
  }

  async namesUnder(prefix: string): Promise<string[]> {
    return (await namesIn(this.bucket)).filter((name) => name.startsWith(prefix));
  }

  /** The check goes last, so that the new key alone opens the vault only once it opens every value. */
  private async reseal(): Promise<void> {
    const names = (await namesIn(this.bucket)).filter((name) => name !== checkName);
    for (const name of [...names, checkName]) {
      await this.change(name, async (value) => value && Buffer.from(value));
    }
  }

  private async load(name: string): Promise<Entry> {
    const entry = await this.bucket.values.get(name).catch(unreachable);
    return {
      value: entry?.operation === 'PUT' ? this.keys.open(name, entry.value) : undefined,
      revision: entry?.revision ?? 0,
    };
  }

  /** False if the entry is no longer at that revision. */
  private async store(name: string, value: Buffer, revision: number): Promise<boolean> {
    try {
      await this.bucket.values.put(name, this.keys.seal(name, value), { previousSeq: revision });
      return true;
    } catch (error) {
      if (error instanceof NatsError && error.api_error?.err_code === wrongLastSequence) return false;
      return unreachable(error);
    }
  }
}
