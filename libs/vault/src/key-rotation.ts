import { hasReason } from '#errors';
import { loggerFor } from '#telemetry';
import type { Bucket, BucketEntry } from './bucket.js';
import { keyIdOf, type MasterKeys } from './master-keys.js';

/** An empty value, sealed under the former key until every other value has left that. */
const checkName = 'master-key-check';
/** Sealed under the key that encrypts. It holds the ids of the keys that once did, with spaces between. */
const inUseName = 'master-key-in-use';

const log = loggerFor('vault');

/**
 * The vault itself says which master key encrypts, so that replicas agree while they are restarted one by
 * one with different lists. A key that has been replaced never encrypts again.
 */
export class KeyRotation {
  private progress = { keyId: '', revision: 0 };

  private constructor(
    private readonly bucket: Bucket,
    private readonly keys: MasterKeys,
  ) {}

  /** Writes nothing unless the keys open the whole vault. */
  static async join(bucket: Bucket, keys: MasterKeys): Promise<KeyRotation> {
    const ensure = async (name: string, keyId: string): Promise<BucketEntry> => {
      const entry = await bucket.get(name);
      if (entry) return entry;
      await bucket.replace(name, keys.seal(name, Buffer.alloc(0), keyId), 0);
      return ensure(name, keyId);
    };
    const check = await ensure(checkName, keys.firstId);
    keys.open(checkName, check.sealed);
    for (;;) {
      const { sealed, revision } = await ensure(inUseName, keyIdOf(check.sealed));
      const used = `${keys.open(inUseName, sealed)} ${keyIdOf(sealed)}`.trim();
      if (used.split(' ').includes(keys.firstId)) return new KeyRotation(bucket, keys);
      await bucket.replace(inUseName, keys.seal(inUseName, Buffer.from(used), keys.firstId), revision);
    }
  }

  async keyInUse(): Promise<string> {
    const entry = await this.bucket.get(inUseName);
    return entry ? keyIdOf(entry.sealed) : this.keys.firstId;
  }

  /**
   * Moves every value to the key in use, and gives that key's id. It goes on from where its last call
   * ended, and may run on several replicas beside other writers.
   */
  async advance(signal?: AbortSignal): Promise<string> {
    const keyId = await this.keyInUse();
    if (this.progress.keyId !== keyId) this.progress = { keyId, revision: 0 };
    for (;;) {
      signal?.throwIfAborted();
      const entry = await this.bucket.next(this.progress.revision);
      if (!entry) break;
      if (entry.name !== checkName && entry.name !== inUseName && keyIdOf(entry.sealed) !== keyId) {
        // The value may be under a still newer key, from which it must not be moved back.
        if ((await this.keyInUse()) !== keyId) return this.advance(signal);
        await this.reseal(entry, keyId);
      }
      this.progress.revision = entry.revision;
    }
    // Last, so that the new key alone opens the vault only once it opens every value.
    const check = await this.bucket.get(checkName);
    if ((await this.keyInUse()) !== keyId) return this.advance(signal);
    await this.reseal(check, keyId);
    return keyId;
  }

  /** An entry that has been replaced or destroyed meanwhile is left so. */
  async reseal(entry: BucketEntry | undefined, keyId: string): Promise<void> {
    if (!entry || keyIdOf(entry.sealed) === keyId) return;
    const { name, sealed, revision } = entry;
    try {
      await this.bucket.replace(name, this.keys.seal(name, this.keys.open(name, sealed), keyId), revision);
    } catch (err) {
      // No key opens it, so it is no reason to keep the former one.
      if (!hasReason(err, 'VAULT_DAMAGED')) throw err;
      log.warn(err.message);
    }
  }
}
