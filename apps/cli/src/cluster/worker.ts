import { runServices } from '#service-host';
import { ensureToolchain } from '#toolchain';
import { remark } from '../output/terminal.js';
import type { WorkerFlags } from './index.js';
import { workerLoader } from './service-loaders.js';

export async function worker(flags: WorkerFlags): Promise<void> {
  const { runsc, relay } = await ensureToolchain({ only: ['runsc', 'relay'], onProgress: remark });
  const given = {
    TORPOR_NATS_URL: flags.join,
    TORPOR_WORKER_NAME: flags.name,
    TORPOR_WORKER_ADDRESS: flags.address,
    TORPOR_WORKER_PORT: flags.port,
    TORPOR_WORKER_DIRECTORY: flags.directory,
    TORPOR_WORKER_SLOTS: flags.slots,
    TORPOR_WORKER_POOL: flags.pool,
    TORPOR_WORKER_LABELS: flags.label?.join(','),
    TORPOR_WORKER_ALLOW_UNLIMITED: flags.allowUnlimited && 'true',
    TORPOR_RUNSC: runsc,
    TORPOR_RELAY: relay,
  };
  for (const [name, value] of Object.entries(given)) if (value) process.env[name] = value;
  runServices([workerLoader], 'worker');
}
