import { Agent } from 'node:http';
import type { Duplex } from 'node:stream';
import { bareProgram } from '../bare/bare-program.js';
import type { BareSandbox } from '../bare/bare-sandbox.js';
import { type Answer, callActor } from '../http-call.js';
import { interleave } from '../measure.js';
import { Site } from '../site.js';
import type { Case } from './case.js';

type Round = { perSecond: number; latenciesMs: number[] };

const atOnce = 16;
const roundMs = 2000;
const baselineTitle = 'keep-alive HTTP straight into the relay';

const ignore = (): void => {};
/** What an agent asks of a socket, and a stream through the relay has no use for. */
const socketManners = { setTimeout: ignore, setKeepAlive: ignore, ref: ignore, unref: ignore };

/** Keeps connections through the relay open. */
class RelayAgent extends Agent {
  constructor(private readonly sandbox: BareSandbox) {
    super({ keepAlive: true });
  }

  override createConnection(
    _options: unknown,
    done: (error: Error | null, stream: Duplex) => void,
  ): undefined {
    this.sandbox
      .connect()
      .then((stream) => done(null, Object.assign(stream, socketManners)), done as (error: Error) => void);
  }
}

/** Rounds against one new counter. Each must get exactly the next counts, in any order. */
function roundsOf(count: () => Promise<Answer>): () => Promise<Round> {
  let counted = 0;
  return async () => {
    const answers: Answer[] = [];
    const startedAt = performance.now();
    const caller = async (): Promise<void> => {
      while (performance.now() - startedAt < roundMs) answers.push(await count());
    };
    await Promise.all(Array.from({ length: atOnce }, caller));
    const seconds = (performance.now() - startedAt) / 1000;
    for (const value of answers.map((answer) => Number(answer.value)).sort((one, other) => one - other))
      if (value !== ++counted) throw new Error(`An answer has the count ${value}, where ${counted} was due.`);
    return {
      perSecond: answers.length / seconds,
      latenciesMs: answers.map(({ firstByteMs }) => firstByteMs),
    };
  };
}

export const requests: Case = {
  name: 'requests',
  about: `Requests a second to an awake actor, ${atOnce} at once`,
  runs: 'always',
  async run(bench) {
    const [site, program] = await Promise.all([Site.start(bench), bareProgram(bench)]);
    const sandbox = program.bundle(bench.directory());
    await Promise.all([site.deploy('actor'), sandbox.boot()]);
    await site.createActor('busy', 'actor');
    await site.call('busy', '/healthz');
    const agent = new RelayAgent(sandbox);
    bench.defer(() => agent.destroy());

    const { torpor, bare } = await interleave(
      { warmUps: bench.quick ? 4 : 5, rounds: bench.quick ? 3 : 9 },
      {
        torpor: roundsOf(() => site.call('busy', '/count')),
        bare: roundsOf(() => callActor({ path: '/count', agent })),
      },
    );
    const rates = (rounds: Round[]): number[] => rounds.map(({ perSecond }) => perSecond);
    const latencies = (rounds: Round[]): number[] => rounds.flatMap(({ latenciesMs }) => latenciesMs);
    return [
      {
        title: `Requests a second to an awake actor, ${atOnce} at once`,
        unit: '1/s',
        samples: rates(torpor),
        baseline: { title: baselineTitle, samples: rates(bare), target: { atLeast: 0.5 } },
      },
      {
        title: 'The same: request to first byte',
        unit: 'ms',
        samples: latencies(torpor),
        baseline: { title: baselineTitle, samples: latencies(bare) },
      },
    ];
  },
};
