import { pause } from '#concurrency';
import { BareActor } from '../bare/bare-actor.js';
import { type BareProgram, bareProgram } from '../bare/bare-program.js';
import { type Call, Load } from '../load.js';
import { interleave } from '../measure.js';
import type { Row } from '../results/row.js';
import { ref, Site } from '../site.js';
import { until } from '../until.js';
import type { Bench, Case } from './case.js';

/** Before each sample, so that what the last one set going, on either side, is not on its clock. */
const settleMs = 400;
const bareTitle = 'bare `runsc restore`';

/** One copy of the program. A call wakes it. */
type Sleeper = { call: Call; sleep(): Promise<unknown> };

async function actorOf(site: Site, name: string): Promise<Sleeper> {
  await site.createActor(name, 'actor');
  const call: Call = (path) => site.call(name, path);
  await call('/healthz');
  return { call, sleep: () => site.api.control.suspendActor({ actor: ref(name) }) };
}

async function freezingActorOf(site: Site, name: string): Promise<Sleeper> {
  const { call } = await actorOf(site, name);
  await site.api.settings.applyActorSettings({
    settings: { metadata: ref(name), idle: { freezeAfter: '100ms' } },
  });
  const isFrozen = async (): Promise<boolean> =>
    (await site.api.operator.describeActor({ actor: ref(name) })).sandbox?.frozen === true;
  return { call, sleep: () => until(`${name} to freeze`, isFrozen) };
}

/** Gives what takes one sample: the time from a request to the first byte of its answer. */
async function samplerOf({ call, sleep }: Sleeper): Promise<() => Promise<number>> {
  let count = 0;
  await sleep();
  return async () => {
    await pause(settleMs);
    const { firstByteMs, value } = await call('/count');
    if (value !== ++count) throw new Error(`Request ${count} was answered with ${value}.`);
    await sleep();
    return firstByteMs;
  };
}

async function smallRows(bench: Bench, site: Site, program: BareProgram): Promise<Row[]> {
  const { frozen, suspended, bare } = await interleave(
    { rounds: bench.quick ? 5 : 30, warmUps: bench.quick ? 1 : 2 },
    {
      frozen: await samplerOf(await freezingActorOf(site, 'frozen')),
      suspended: await samplerOf(await actorOf(site, 'small')),
      bare: await samplerOf(await BareActor.boot(bench, program)),
    },
  );
  return [
    {
      title: 'Request to first byte, frozen actor',
      unit: 'ms',
      samples: frozen,
      baseline: { title: bareTitle, samples: bare, target: { atMost: 0.1 } },
    },
    {
      title: 'Request to first byte, suspended and cached, small Node actor',
      unit: 'ms',
      samples: suspended,
      baseline: { title: bareTitle, samples: bare, target: { atMost: 1, p95AtMost: 1.3 } },
    },
  ];
}

async function largeRow(bench: Bench, site: Site, program: BareProgram): Promise<Row> {
  const mebibytes = bench.quick ? 128 : 512;
  const [actor, plain] = [await actorOf(site, 'large'), await BareActor.boot(bench, program)];
  const loads = [actor, plain].map(({ call }) => new Load('buffers', call));
  await Promise.all(loads.map((load) => load.fill(mebibytes)));
  const { suspended, bare } = await interleave(
    { rounds: bench.quick ? 2 : 7 },
    { suspended: await samplerOf(actor), bare: await samplerOf(plain) },
  );
  await Promise.all(loads.map((load) => load.verify()));
  await site.api.control.deleteActor({ actor: ref('large'), anyState: true });
  return {
    title: `Request to first byte, suspended and cached, ${mebibytes} MiB of buffers`,
    unit: 'ms',
    samples: suspended,
    baseline: { title: bareTitle, samples: bare, target: { atMost: 1.2 } },
  };
}

export const wake: Case = {
  name: 'wake',
  about: 'From a request to its first byte, for an actor that is frozen, or suspended and cached',
  runs: 'always',
  async run(bench) {
    const [site, program] = await Promise.all([Site.start(bench), bareProgram(bench)]);
    await site.deploy('actor');
    const small = await smallRows(bench, site, program);
    bench.say('the large actor');
    return [...small, await largeRow(bench, site, program)];
  },
};
