import { hostname } from 'node:os';
import { join } from 'node:path';
import { workerService } from '#health';
import { defaultDataDirectory } from '#sdk';
import { workerUser } from '#servers';
import { readVariable, runServices, type VariableName } from '#service-host';
import { ensureToolchain, requireLinux } from '#toolchain';
import { badInput } from '../bad-input.js';
import { remark } from '../output/terminal.js';
import { checkEnvironment } from './check-environment.js';
import type { WorkerFlags } from './index.js';
import { workerLoader } from './service-loaders.js';

const variableOf: Record<keyof WorkerFlags, VariableName> = {
  join: 'TORPOR_NATS_URL',
  name: 'TORPOR_WORKER_NAME',
  address: 'TORPOR_WORKER_ADDRESS',
  port: 'TORPOR_WORKER_PORT',
  directory: 'TORPOR_WORKER_DIRECTORY',
  slots: 'TORPOR_WORKER_SLOTS',
  pool: 'TORPOR_WORKER_POOL',
  label: 'TORPOR_WORKER_LABELS',
  allowUnlimited: 'TORPOR_WORKER_ALLOW_UNLIMITED',
  allowPlaintext: 'TORPOR_ALLOW_PLAINTEXT',
};

/** Someone is likely to be watching a worker join, and a service manager simply starts it again. */
const startWaitSeconds = 20;

const machineName = (): string =>
  hostname()
    .toLowerCase()
    .split('.')[0]
    ?.replace(/[^a-z0-9]+/g, '-')
    .slice(0, 63)
    .replace(/^-|-$/g, '') ?? '';

/** A flag wins over its variable. */
function applyFlags(flags: WorkerFlags): void {
  const isSecretShown = /\/\/[^/@,]*:[^,]*@/.test(flags.join ?? '');
  if (isSecretShown) {
    throw badInput(
      'Other users can read a command line. Take the password out of --join, and put it in TORPOR_NATS_PASSWORD.',
    );
  }
  for (const [flag, variable] of Object.entries(variableOf)) {
    const value = flags[flag as keyof WorkerFlags];
    if (value !== undefined) process.env[variable] = String(value);
  }
  process.env.TORPOR_WORKER_NAME ||= machineName();
  process.env.TORPOR_START_WAIT_SECONDS ||= String(startWaitSeconds);
}

function withFlag(fault: string): string {
  const [flag, variable = ''] =
    Object.entries(variableOf).find(([, name]) => fault.startsWith(`${name} `)) ?? [];
  return flag
    ? `--${flag.replace(/[A-Z]/, (capital) => `-${capital.toLowerCase()}`)} (${variable})${fault.slice(variable.length)}`
    : fault;
}

/** A URL that names no user means the worker's own. */
function settleUser(): void {
  const name = readVariable('TORPOR_WORKER_NAME');
  const urls = readVariable('TORPOR_NATS_URL')
    .split(',')
    .map((url) => new URL(url));
  const user = urls[0]?.username;
  if (!user && process.env.TORPOR_NATS_PASSWORD) {
    for (const url of urls) url.username = workerUser(name);
    process.env.TORPOR_NATS_URL = urls.join(',');
  } else if (user !== workerUser(name)) {
    if (user?.startsWith(workerUser('')))
      throw badInput(`The NATS user is that of another worker than "${name}". Correct it, or --name.`);
    remark(
      `warning: This worker may have the services' rights in NATS. Give it its own: torpor credentials add ${name}.`,
    );
  }
}

async function findTools(): Promise<void> {
  if (!process.env.TORPOR_RUNSC)
    process.env.TORPOR_RUNSC = (await ensureToolchain({ only: ['runsc'], onProgress: remark })).runsc;
  if (!process.env.TORPOR_RELAY)
    process.env.TORPOR_RELAY = (await ensureToolchain({ only: ['relay'], onProgress: remark })).relay;
}

export async function worker(flags: WorkerFlags): Promise<void> {
  requireLinux();
  applyFlags(flags);
  checkEnvironment([workerService], ['TORPOR_WORKER_DIRECTORY', 'TORPOR_RUNSC', 'TORPOR_RELAY'], withFlag);
  process.env.TORPOR_WORKER_DIRECTORY ||= join(
    defaultDataDirectory(),
    'joined',
    readVariable('TORPOR_WORKER_NAME'),
  );
  settleUser();
  await findTools();
  runServices(
    [
      async () => {
        const [{ service }, { prepareToJoin }] = await Promise.all([workerLoader(), import('./joining.js')]);
        return { service: { ...service, beforeStart: prepareToJoin } };
      },
    ],
    workerService,
  );
}
