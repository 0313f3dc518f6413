import { pause } from '#concurrency';
import { messageOf } from '#errors';
import type { Lab } from '#lab';
import { ActorState, ComponentHealth, listActors, listTags, listWorkers, type TorporClient } from '#sdk';
import { checkRest } from '../checker/rests.js';
import { atespace, type Commit, type Rest } from '../history/records.js';
import { readLog } from './log-copy.js';
import { sandboxesOf } from './machine.js';

type Sight = Omit<Rest, 'type' | 'start' | 'end' | 'sequence'>;

const lookIntervalMs = 500;
const progressIntervalMs = 15_000;
/** For a look that holds still, once the time is up. */
const overtimeMs = 60_000;

async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const gathered: Item[] = [];
  for await (const item of items) gathered.push(item);
  return gathered;
}

export const storedKeys = async ({ bucket }: Lab, prefix = ''): Promise<string[]> =>
  (await all(bucket.list(prefix))).map(({ key }) => key);

/** Watches, and changes nothing, until the cluster is in order or the time is up. Gives the last look. */
export async function awaitRest(
  lab: Lab,
  api: TorporClient,
  { boundMs, known, say }: { boundMs: number; known: Commit[]; say(line: string): void },
): Promise<{ rest: Rest; log: Commit[] }> {
  const start = Date.now();
  let log = known;
  for (let saidAt = start; ; await pause(lookIntervalMs)) {
    const isLate = Date.now() > start + boundMs;
    let obstacle: string | undefined;
    try {
      log = await readLog(lab.urls.nats, log);
      const sequence = log.at(-1)?.sequence ?? 0;
      const rest: Rest = { type: 'rest', start, sequence, ...(await look(lab, api)), end: Date.now() };
      log = await readLog(lab.urls.nats, log);
      if (log.at(-1)?.sequence !== sequence) throw new Error('The log keeps growing.');
      obstacle = checkRest(log, rest)[0]?.message;
      if (isLate || !obstacle) return { rest, log };
    } catch (cause) {
      obstacle = messageOf(cause);
      if (Date.now() > start + boundMs + overtimeMs)
        throw new Error(`The cluster cannot be inspected, long after the faults stopped: ${obstacle}`, {
          cause,
        });
    }
    if (Date.now() < saidAt + progressIntervalMs) continue;
    saidAt = Date.now();
    say(`Still waiting. ${obstacle}`);
  }
}

async function look(lab: Lab, api: TorporClient): Promise<Sight> {
  const [actors, tags, workers, objects, { components }, { parts, findings }] = await Promise.all([
    all(listActors(api, { atespace })),
    all(listTags(api, { atespace })),
    all(listWorkers(api)),
    storedKeys(lab),
    api.status.getStatus({}),
    api.check.check({ settleSeconds: 1 }),
  ]);
  return {
    actors: actors.map(({ metadata, status }) => ({
      name: `${metadata?.name}`,
      uid: `${metadata?.uid}`,
      state: `${ActorState[status?.state ?? 0]}`,
      worker: status?.workerAssignment?.worker?.name,
    })),
    tags: tags.map(({ metadata }) => ({ name: `${metadata?.name}`, uid: `${metadata?.uid}` })),
    workers: workers.map(({ metadata, status }) => ({
      name: `${metadata?.name}`,
      usedSlots: status?.allocated?.actors ?? 0,
    })),
    sandboxes: lab.workers.flatMap(sandboxesOf),
    objects,
    unhealthy: components
      .filter(({ health }) => health !== ComponentHealth.UP)
      .map(({ name, health, cause }) => `${name} is ${ComponentHealth[health]}. ${cause}`),
    mismatches: [
      ...parts.filter(({ failure }) => failure).map(({ name, failure }) => `${name}: ${failure}`),
      ...findings.map(({ reason, kind, name, difference }) => `${reason} of ${kind} ${name}: ${difference}`),
    ],
  };
}
