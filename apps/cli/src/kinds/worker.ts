import { Option } from 'commander';
import { labelFilter } from '#domain';
import { hasCode, TorporError } from '#errors';
import {
  cpuMillis,
  memoryBytes,
  type Worker,
  type WorkerResources,
  WorkerSchema,
  WorkerState,
} from '#protocol';
import { listAssignments, listWorkers, type TorporClient } from '#sdk';
import { examples } from '../commands/examples.js';
import { changeLabels, formatLabels } from '../commands/labels.js';
import { collect, waitOption } from '../commands/options.js';
import { poll } from '../commands/poll.js';
import { retryingConflicts } from '../commands/retry.js';
import { eachNamed, getResources } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { parseWait, wholeSeconds } from '../flags/durations.js';
import { remark } from '../output/terminal.js';
import { formatBytes } from '../output/units.js';
import { type Kind, nameOf, type Ref } from './kind.js';

type WorkerFlags = Flags & {
  namespace?: string;
  selector?: string;
  label?: string[];
  evict?: boolean;
  deadline?: number;
};

async function hostsActorOf(client: TorporClient, name: string, atespace: string): Promise<boolean> {
  try {
    for await (const { actor } of listAssignments(client, { worker: { name } })) {
      if (actor?.atespace === atespace) return true;
    }
  } catch (error) {
    // The worker was deleted after it was listed.
    if (!hasCode(error, 'NOT_FOUND')) throw error;
  }
  return false;
}

async function* matching(
  client: TorporClient,
  { namespace, selector = '', atespace }: WorkerFlags,
): AsyncGenerator<Worker> {
  const hasLabels = labelFilter(selector);
  for await (const worker of listWorkers(client)) {
    if ((namespace && worker.workerNamespace !== namespace) || !hasLabels(worker.labels)) continue;
    if (!atespace || (await hostsActorOf(client, worker.metadata?.name ?? '', atespace))) yield worker;
  }
}

const quantityOf = (amounts: WorkerResources | undefined, name: string): string =>
  amounts?.resources?.limits.find((limit) => limit.name === name)?.quantity ?? '0';

/** A cell that reads "booked/capacity". */
const share =
  (amountOf: (amounts?: WorkerResources) => string | number) =>
  ({ status }: Worker): string =>
    `${amountOf(status?.allocated)}/${amountOf(status?.capacity)}`;

/** Only an agent gives a worker its capacity, which goes with its lease. */
export const stateOf = ({ status }: Worker): string | undefined =>
  status && `${WorkerState[status.state]}${status.capacity ? '' : ',NO_AGENT'}`;

export const load = {
  ACTORS: share((amounts) => amounts?.actors ?? 0),
  CPU: share((amounts) => cpuMillis(quantityOf(amounts, 'cpu')) / 1000),
  MEMORY: share((amounts) => formatBytes(memoryBytes(quantityOf(amounts, 'memory')))),
};

const relabel = ({ client, flags }: Session<WorkerFlags>, ref: Ref): Promise<Worker> =>
  retryingConflicts(async () => {
    const stored = await client.control.getWorker({ worker: ref });
    return client.control.updateWorker({
      worker: { ...stored, labels: changeLabels(stored.labels, flags.label ?? []) },
    });
  });

async function drain({ client, flags }: Session<WorkerFlags>, ref: Ref): Promise<Worker | undefined> {
  if (!flags.evict) return client.control.drainWorker({ worker: ref });
  const deadlineSeconds = wholeSeconds(flags.deadline);
  const { worker, remaining } = await client.operator.evictWorker({ worker: ref, deadlineSeconds });
  if (remaining.length === 0) return worker;
  for (const { actor, why } of remaining) remark(`${nameOf(actor)}: ${why}`);
  const message =
    `The worker ${ref.name} is draining, but those actors are still on it. None has lost anything. ` +
    'Evict again, or restart or revert one that cannot be saved.';
  throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'ACTORS_REMAIN', message });
}

const waitUntilEmpty = (session: Session, ref: Ref): Promise<Worker> =>
  poll<Worker>(session, `worker ${ref.name} to be empty`, async () => {
    const result = await session.client.control.getWorker({ worker: ref });
    const actors = result.status?.allocated?.actors ?? 0;
    return actors === 0 ? { result } : { progress: `${actors} left` };
  });

export const worker: Kind<Worker> = {
  schema: WorkerSchema,
  noun: 'worker',
  aliases: ['workers'],
  summary: 'a host for running actors',
  scoped: false,
  columns: {
    STATE: stateOf,
    ACTORS: load.ACTORS,
    POOL: ({ workerNamespace, workerPool }) => `${workerNamespace}/${workerPool}`,
    NODE: ({ nodeName }) => nodeName,
    LABELS: ({ labels }) => formatLabels(labels),
  },
  get: ({ control }, worker) => control.getWorker({ worker }),
  delete: ({ control }, worker) => control.deleteWorker({ worker }),
  list: { key: 'workers', items: matching },
  wait: waitUntilEmpty,
  commands(on) {
    on('top')
      .argument('[name...]')
      .addHelpText('after', examples('top workers -l tier=general'))
      .action(getResources(worker, load));
    for (const verb of ['get', 'top'] as const) {
      on(verb)
        .option('-n, --namespace <namespace>', 'only those in this worker namespace')
        .option('-a, --atespace <atespace>', 'only those that host an actor of this atespace')
        .option(
          '-l, --selector <selector>',
          'only those with these labels: key=value, key!=value, key or !key',
        );
    }
    on('update')
      .argument('<name...>')
      .requiredOption('--label <key=value>', 'sets a label, and key- removes one; may be repeated', collect)
      .addHelpText('after', examples('update worker w1 --label tier=general --label canary-'))
      .action(eachNamed(worker, 'updated', relabel));
    on('drain')
      .argument('<name...>')
      .option('--evict', 'also suspend its running and paused actors')
      .addOption(
        new Option('--deadline <time>', 'when to stop evicting: 2m unless set, 9m at most')
          .argParser(parseWait)
          .implies({ evict: true }),
      )
      .addOption(waitOption('its last actor has left'))
      .addHelpText('after', examples('drain worker w1 --wait', 'drain worker w1 --evict --deadline 5m'))
      .action(eachNamed(worker, 'is draining', drain));
  },
};
