import { pause } from '#concurrency';
import type { Operation } from '../history/records.js';
import { Random } from '../random.js';
import type { Operations, Order } from './operations.js';

const numbered = (prefix: string, count: number): string[] =>
  Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

/** Few, so that clients collide and names are reused; but more actors than slots, so that some are evicted. */
const actors = numbered('actor', 7);
const tags = numbered('tag', 3);
const clients = numbered('client', 8);

const verbCounts = {
  call: 40,
  suspend: 3,
  pause: 2,
  resume: 2,
  revert: 1,
  tag: 2,
  untag: 1,
  delete: 1,
  collect: 1,
};

type Turn = {
  verb: keyof typeof verbCounts;
  actor: string;
  tag: string;
  replica: number;
  patienceMs: number;
  /** For how long a call keeps its answer back. */
  holdMs: number;
  thinkMs: number;
};

function* turnsOf(random: Random, replicas: number, leaseMs: number): Generator<Turn, never> {
  const verbs = random.deal(verbCounts);
  for (;;) {
    const verb = verbs.next().value;
    const holdMs = verb === 'call' && random.chance(0.03) ? random.between(1, 2 * leaseMs) : 0;
    yield {
      verb,
      actor: random.pick(actors),
      tag: random.pick(tags),
      replica: random.between(0, replicas - 1),
      // Some clients leave in the middle of their operation.
      patienceMs: holdMs + (random.chance(0.05) ? random.between(5, 500) : random.between(3000, 10_000)),
      holdMs,
      thinkMs: random.between(20, 300),
    };
  }
}

/** Concurrent clients, each with its own seeded series of turns. */
export class Workload {
  private readonly series: Generator<Turn, never>[];

  constructor(
    private readonly operations: Operations,
    { seed, replicas, leaseMs }: { seed: number; replicas: number; leaseMs: number },
  ) {
    this.series = clients.map((name) => turnsOf(new Random(seed, name), replicas, leaseMs));
  }

  /** So that the first faults have something to hit. */
  async prepare(): Promise<void> {
    await Promise.all(
      actors.map(async (name) => {
        await this.operations.perform({ verb: 'create', name });
        await this.operations.perform({ verb: 'call', name });
      }),
    );
  }

  /** At the signal each client hangs up, whatever it is doing. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(
      this.series.map(async (turns) => {
        while (!signal.aborted) {
          const turn = turns.next().value;
          await this.take(turn, signal);
          await pause(turn.thinkMs, signal).catch(() => {});
        }
      }),
    );
  }

  private async take(
    { verb, actor, tag, replica, patienceMs, holdMs }: Turn,
    signal: AbortSignal,
  ): Promise<void> {
    const perform = async (order: Order): Promise<Operation | undefined> =>
      signal.aborted ? undefined : this.operations.perform({ ...order, replica, patienceMs, signal });
    if (verb === 'collect') return void (await perform({ verb, name: '' }));
    if (verb === 'untag') return void (await perform({ verb, name: tag }));
    if (verb === 'tag') {
      if ((await perform({ verb: 'suspend', name: actor }))?.outcome === 'ok')
        await perform({ verb, name: tag, source: actor });
      return;
    }
    const meanwhile = holdMs > 0 ? (): Promise<void> => pause(holdMs, signal) : undefined;
    if ((await perform({ verb, name: actor, meanwhile }))?.reason !== 'NOT_FOUND') return;
    if ((await perform({ verb: 'clone', name: actor, source: tag }))?.reason === 'TAG_MISSING')
      await perform({ verb: 'create', name: actor });
  }
}
