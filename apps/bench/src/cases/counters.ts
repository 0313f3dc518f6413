import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { DirectoryStore } from '#object-store';
import { snapshotsRoot } from '#protocol';
import { timed } from '../measure.js';
import { atespace, ref, Site } from '../site.js';
import type { Case } from './case.js';

const slots = 8;
const callers = 16;
/** So that each actor wakes from the golden snapshot, and then from its own. */
const visitsPerActor = 2;
const mostRequestsPerVisit = 3;

type Visit = { actor: string; requests: number };
type Count = { memory: number; file: number };

/** In a random order that is the same in each run. */
function visitsTo(actors: string[]): Visit[] {
  const visits = actors.flatMap((actor) =>
    Array.from({ length: visitsPerActor }, (_, visit) => {
      const random = createHash('sha256').update(`${actor} ${visit}`).digest();
      return {
        actor,
        place: random.readUInt32LE(),
        requests: 1 + (random.readUInt32LE(4) % mostRequestsPerVisit),
      };
    }),
  );
  return visits.sort((left, right) => left.place - right.place);
}

/** Two callers may visit an actor at once, so its answers can arrive in any order. */
function checkCounts(actor: string, counts: Count[]): void {
  const expected = counts.map((_, index) => ({ memory: index + 1, file: index + 1 }));
  if (
    !isDeepStrictEqual(
      counts.toSorted((left, right) => left.memory - right.memory),
      expected,
    )
  )
    throw new Error(`${actor} answered its ${counts.length} requests with ${JSON.stringify(counts)}.`);
}

async function countWakes({ root }: Site): Promise<number> {
  let wakes = 0;
  for await (const { events } of root.log.readEvents({ kind: 'actor', atespace, types: ['ActorResumed'] }))
    wakes += events.length;
  return wakes;
}

async function storedBytes({ root, torpor }: Site): Promise<number> {
  await root.storage.collectGarbage({});
  let bytes = 0;
  for await (const { size } of new DirectoryStore(join(torpor.data, 'store')).list(snapshotsRoot))
    bytes += size;
  return bytes;
}

export const counters: Case = {
  name: 'counters',
  about: `1,000 real counter actors on ${slots} slots, under random traffic`,
  runs: 'unless quick',
  async run(bench) {
    const size = bench.quick ? 20 : 1000;
    const site = await Site.start(bench, { args: ['--workers', '1', '--slots', String(slots)] });
    await site.deploy('counter');
    const counts = new Map<string, Count[]>(
      Array.from({ length: size }, (_, index) => [`counter-${index}`, []]),
    );
    const actors = [...counts.keys()];
    const limit = pLimit(callers);
    const each = <Item>(items: Item[], work: (item: Item) => Promise<unknown>): Promise<unknown> =>
      Promise.all(items.map((item) => limit(() => work(item)))).finally(() => limit.clearQueue());
    await each(actors, (actor) => site.createActor(actor, 'counter'));

    let visited = 0;
    const [milliseconds] = await timed(() =>
      each(visitsTo(actors), async ({ actor, requests }) => {
        for (let request = 0; request < requests; request++) {
          const { value } = await site.call(actor, '/count-in-file');
          counts.get(actor)?.push(value as Count);
        }
        if (++visited % 200 === 0) bench.say(`${visited} of ${size * visitsPerActor} visits`);
      }),
    );
    for (const [actor, answers] of counts) checkCounts(actor, answers);
    const wakes = await countWakes(site);
    await each(actors, (actor) => site.api.control.suspendActor({ actor: ref(actor) }));

    const fleet = `${size.toLocaleString('en-US')} counters on ${slots} slots`;
    const requests = [...counts.values()].flat().length.toLocaleString('en-US');
    return [
      {
        title: `${fleet}, all ${requests} counts exact: wakes`,
        unit: '1/s',
        samples: [(1000 * wakes) / milliseconds],
      },
      { title: `${fleet}: stored for each`, unit: 'KiB', samples: [(await storedBytes(site)) / size / 1024] },
    ];
  },
};
