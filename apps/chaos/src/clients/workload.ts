import { pause } from '#concurrency';
import type { Operation } from '../history/records.js';
import { Random } from '../random.js';
import type { Operations, Order } from './operations.js';

const numbered = (prefix: string, count: number): string[] =>
  Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

/** Few, so that clients collide and names are reused; but more actors than slots, so that some are evicted. */
const actors = numbered('actor', 7);
const tags = numbered('tag', 3);
const markName = 'mark';
const clientCount = 8;
const reconnectMs = 300;

const verbCounts = {
  call: 40,
  suspend: 3,
  pause: 2,
  resume: 2,
  revert: 1,
  checkpoint: 1,
  rewind: 2,
  tag: 2,
  untag: 1,
  delete: 1,
  collect: 1,
};

type Turn = {
  verb: keyof typeof verbCounts;
  actor: string;
  tag: string;
  /** What to fork, in place of cloning the tag, if the actor is missing. */
  forked: string | undefined;
  point: string;
  patienceMs: number;
  /** For how long a call keeps its answer back. */
  holdMs: number;
  thinkMs: number;
};

function* turnsOf(random: Random, leaseMs: number): Generator<Turn, never> {
  const verbs = random.deal(verbCounts);
  for (;;) {
    const verb = verbs.next().value;
    const holdMs = verb === 'call' && random.chance(0.03) ? random.between(1, 2 * leaseMs) : 0;
    yield {
      verb,
      actor: random.pick(actors),
      tag: random.pick(tags),
      forked: random.chance(0.4) ? random.pick(actors) : undefined,
      point: verb === 'rewind' && random.chance(0.3) ? 'undo' : markName,
      // Some clients leave in the middle of their operation.
      patienceMs: holdMs + (random.chance(0.05) ? random.between(5, 500) : random.between(3000, 10_000)),
      holdMs,
      thinkMs: random.between(20, 300),
    };
  }
}

type Settings = { seed: number; replicas: number; leaseMs: number };

/** Takes its own seeded series of turns, and moves to another gateway and router when one fails it. */
class Client {
  private readonly turns: Generator<Turn, never>;
  private replica: number;

  constructor(
    private readonly operations: Operations,
    private readonly settings: Settings,
    index: number,
  ) {
    this.turns = turnsOf(new Random(settings.seed, `client-${index}`), settings.leaseMs);
    this.replica = index % settings.replicas;
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const turn = this.turns.next().value;
      await this.take(turn, signal);
      await pause(turn.thinkMs, signal).catch(() => {});
    }
  }

  private async take(
    { verb, actor, tag, forked, point, patienceMs, holdMs }: Turn,
    signal: AbortSignal,
  ): Promise<void> {
    const perform = (order: Order): Promise<Operation | undefined> =>
      this.perform({ ...order, patienceMs, signal });
    if (verb === 'collect' || verb === 'untag') {
      await perform({ verb, name: verb === 'untag' ? tag : '' });
    } else if (verb === 'tag') {
      const suspend = await perform({ verb: 'suspend', name: actor });
      if (suspend?.outcome === 'ok') await perform({ verb, name: tag, source: actor });
    } else if (verb === 'checkpoint' || verb === 'rewind') {
      await perform({ verb, name: actor, source: point });
    } else {
      const meanwhile = holdMs > 0 ? (): Promise<void> => pause(holdMs, signal) : undefined;
      if ((await perform({ verb, name: actor, meanwhile }))?.reason !== 'NOT_FOUND') return;
      if (forked && (await perform({ verb: 'fork', name: actor, source: forked }))?.outcome !== 'refused')
        return;
      const clone = await perform({ verb: 'clone', name: actor, source: tag });
      if (clone?.reason === 'TAG_MISSING') await perform({ verb: 'create', name: actor });
    }
  }

  private async perform(order: Order): Promise<Operation | undefined> {
    if (order.signal?.aborted) return undefined;
    const operation = await this.operations.perform({ ...order, replica: this.replica });
    if (operation.outcome === 'unknown') {
      this.replica = (this.replica + 1) % this.settings.replicas;
      await pause(reconnectMs, order.signal).catch(() => {});
    }
    return operation;
  }
}

export class Workload {
  private readonly clients: Client[];

  constructor(
    private readonly operations: Operations,
    settings: Settings,
  ) {
    this.clients = Array.from({ length: clientCount }, (_, index) => new Client(operations, settings, index));
  }

  /** So that the first faults have something to hit, and the first clones something to start from. */
  async prepare(): Promise<void> {
    await Promise.all(
      actors.map(async (name, index) => {
        await this.operations.perform({ verb: 'create', name });
        await this.operations.perform({ verb: 'checkpoint', name, source: markName });
        await this.operations.perform({ verb: 'call', name });
        const tag = tags[index];
        if (!tag) return;
        await this.operations.perform({ verb: 'suspend', name });
        await this.operations.perform({ verb: 'tag', name: tag, source: name });
      }),
    );
  }

  /** At the signal each client hangs up, whatever it is doing. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(this.clients.map((client) => client.run(signal)));
  }
}
