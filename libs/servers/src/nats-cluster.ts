import { type ConnectionOptions, connect, StorageType } from 'nats';
import { pause } from '#concurrency';

const formingLimitMs = 20_000;
const attemptLimit = 4;
const probeStream = 'TORPOR_PROBE';
const probe = { name: probeStream, num_replicas: 3, storage: StorageType.Memory };

/**
 * Now and then a new cluster of nats-server 2.10.27 elects a leader that never hears from the third server, and
 * refuses every stream of three replicas until it is started again.
 */
export async function untilClusterHasFormed(
  options: ConnectionOptions,
  restart: () => Promise<void>,
): Promise<void> {
  for (let attempt = 1; !(await forms(options)); attempt++) {
    if (attempt === attemptLimit) throw new Error(`The NATS servers formed no cluster in ${attempt} starts.`);
    await restart();
  }
}

async function forms(options: ConnectionOptions): Promise<boolean> {
  const connection = await connect(options);
  try {
    const { streams } = await connection.jetstreamManager({ checkAPI: false, timeout: 2000 });
    for (
      const giveUpAt = performance.now() + formingLimitMs;
      performance.now() < giveUpAt;
      await pause(200)
    ) {
      const placed = streams.add(probe).then(() => streams.delete(probeStream));
      if (await placed.catch(() => false)) return true;
    }
    return false;
  } finally {
    await connection.close();
  }
}
