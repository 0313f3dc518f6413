import { type NatsConnection, StorageType } from 'nats';
import { messageOf, TorporError } from '#errors';
import { apiErrors, isApiError, patiently, ReplicatedStream, type StoredEntry } from '#event-store';

/** A connection, and how many servers are to keep the bucket. */
export type VaultPlace = { connection: NatsConnection; replicas: number };

/** `revision` orders all the entries of the bucket by when they were written. */
export type BucketEntry = { name: string; sealed: Uint8Array; revision: number; storedAt: Date };

const bucketName = 'TORPOR_VAULT';
const streamName = `KV_${bucketName}`;
const subjectPrefix = `$KV.${bucketName}.`;

/**
 * The key-value bucket, read as the log is: only from a leader that is known to be current. A deposed one
 * would call a value missing that the log refers to, or give out a signing key that was retired.
 */
export class Bucket {
  private constructor(private readonly stream: ReplicatedStream) {}

  /** Makes the bucket if it is not there yet, and spreads one that has too few replicas. */
  static async open({ connection, replicas }: VaultPlace): Promise<Bucket> {
    try {
      const settings = { history: 1, storage: StorageType.File, allow_direct: false, replicas };
      await connection.jetstream().views.kv(bucketName, settings);
      const manager = await connection.jetstreamManager();
      const { config } = await manager.streams.info(streamName);
      if (config.num_replicas < replicas)
        await manager.streams.update(streamName, { num_replicas: replicas });
      return new Bucket(await ReplicatedStream.open({ connection }, streamName, async () => config));
    } catch (error) {
      return unreachable(error);
    }
  }

  async get(name: string): Promise<BucketEntry | undefined> {
    return entryOf(await this.stream.last(subjectPrefix + name).catch(unreachable));
  }

  /** The entry written next after a revision, of the names below a prefix. */
  async next(revision: number, prefix = ''): Promise<BucketEntry | undefined> {
    return entryOf(await this.stream.next(`${subjectPrefix}${prefix}>`, revision).catch(unreachable));
  }

  /** A prefix is empty or ends with a dot. */
  async names(prefix = ''): Promise<string[]> {
    const subjects = await this.stream.subjects(`${subjectPrefix}${prefix}>`).catch(unreachable);
    return subjects.map((subject) => subject.slice(subjectPrefix.length));
  }

  put(name: string, sealed: Uint8Array): Promise<void> {
    return this.stream.put(subjectPrefix + name, sealed).catch(unreachable);
  }

  /** False if the entry is no longer at that revision, which is 0 for none. */
  async replace(name: string, sealed: Uint8Array, revision: number): Promise<boolean> {
    return (
      (await this.stream.append(subjectPrefix + name, sealed, revision).catch(unreachable)) !== undefined
    );
  }

  /** Has NATS overwrite the entry's bytes, and leaves no marker. It repeats, since a reseal may replace the entry. */
  async erase(name: string): Promise<void> {
    await patiently(async () => {
      const entry = await this.get(name);
      if (!entry) return;
      await this.stream.manager.streams.deleteMessage(streamName, entry.revision, true);
      if (await this.get(name)) throw new Error(`"${name}" is being written`);
    }).catch(unreachable);
  }
}

export async function hasBucket({ connection }: VaultPlace): Promise<boolean> {
  try {
    await (await connection.jetstreamManager()).streams.info(streamName);
    return true;
  } catch (error) {
    return isApiError(error, apiErrors.noStream) ? false : unreachable(error);
  }
}

const entryOf = (stored: StoredEntry | undefined): BucketEntry | undefined =>
  stored && {
    name: stored.subject.slice(subjectPrefix.length),
    sealed: stored.data,
    revision: stored.sequence,
    storedAt: stored.storedAt,
  };

function unreachable(error: unknown): never {
  const cause = error instanceof TorporError ? (error.cause ?? error) : error;
  throw new TorporError({
    code: 'UNAVAILABLE',
    reason: 'VAULT_UNAVAILABLE',
    message: `The vault did not answer (${messageOf(cause)}). Check NATS, then try again.`,
    cause,
  });
}
