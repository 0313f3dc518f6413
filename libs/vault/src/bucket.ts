import { type JetStreamManager, type KV, type NatsConnection, NatsError, StorageType } from 'nats';
import { messageOf, TorporError } from '#errors';

/** A connection, and how many servers are to keep the bucket. */
export type VaultPlace = { connection: NatsConnection; replicas: number };

export type Bucket = { values: KV; manager: JetStreamManager };

const bucketName = 'TORPOR_VAULT';
const streamName = `KV_${bucketName}`;
const subjectPrefix = `$KV.${bucketName}.`;
const noSuchStream = 10059;

/** Makes the bucket if it is not there yet, and spreads one that has too few replicas. */
export async function openBucket({ connection, replicas }: VaultPlace): Promise<Bucket> {
  try {
    const manager = await connection.jetstreamManager();
    const values = await connection
      .jetstream()
      // A direct get may be answered by a replica that is behind.
      .views.kv(bucketName, { history: 1, storage: StorageType.File, allow_direct: false, replicas });
    const { config } = await manager.streams.info(streamName);
    if (config.num_replicas < replicas) await manager.streams.update(streamName, { num_replicas: replicas });
    return { values, manager };
  } catch (error) {
    return unreachable(error);
  }
}

export async function hasBucket({ connection }: VaultPlace): Promise<boolean> {
  try {
    await (await connection.jetstreamManager()).streams.info(streamName);
    return true;
  } catch (error) {
    return error instanceof NatsError && error.api_error?.err_code === noSuchStream
      ? false
      : unreachable(error);
  }
}

/** Asks the leader. The client's own listing reads through a consumer, which may sit on a replica that is behind. */
export async function namesIn({ manager }: Bucket): Promise<string[]> {
  const { state } = await manager.streams.info(streamName, { subjects_filter: '>' }).catch(unreachable);
  return Object.keys(state.subjects ?? {}).map((subject) => subject.slice(subjectPrefix.length));
}

export function unreachable(cause: unknown): never {
  throw new TorporError({
    code: 'UNAVAILABLE',
    reason: 'VAULT_UNAVAILABLE',
    message: `The vault did not answer (${messageOf(cause)}). Check NATS, then try again.`,
    cause,
  });
}
