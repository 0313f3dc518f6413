import { pause } from '#concurrency';
import type { Answer } from '../http-call.js';
import type { Row } from '../results/row.js';
import type { Site } from '../site.js';
import { deleteActor, loadedActor } from './loaded-actor.js';
import { OnlyWorker } from './only-worker.js';

const name = 'neighbour';
const everyMs = 20;
const idleMs = 1500;

/** The latency of a small actor while a large one on its worker is stored whole, which is a worker's hardest work. */
export async function neighbourRow(site: Site, mebibytes: number): Promise<Row> {
  await site.createActor(name, 'actor');
  let count = 0;
  for (; count < 200; count++) await site.call(name, '/count');

  /** At a fixed rate, answered or not, so that a stall counts for each request that it holds up. */
  async function latenciesDuring(work: () => Promise<unknown>): Promise<number[]> {
    const calls: Promise<Answer | undefined>[] = [];
    const timer = setInterval(() => calls.push(site.call(name, '/count').catch(() => undefined)), everyMs);
    await work().finally(() => clearInterval(timer));
    const answers = (await Promise.all(calls)).filter((answer) => answer !== undefined);
    const counts = new Set(answers.map(({ value }) => value));
    if (!calls.every(() => counts.has(++count))) throw new Error(`No request was answered with ${count}.`);
    return answers.map(({ firstByteMs }) => firstByteMs);
  }

  const large = await loadedActor(site, 'large', 'buffers', mebibytes);
  const before = await latenciesDuring(() => pause(idleMs));
  const samples = await latenciesDuring(large.sleep);
  await new OnlyWorker(site).settled();
  const after = await latenciesDuring(() => pause(idleMs));
  await Promise.all([deleteActor(site, 'large'), deleteActor(site, name)]);
  return {
    title: `Request to another actor of the worker, during the first suspend of ${mebibytes} MiB`,
    unit: 'ms',
    samples,
    baseline: { title: 'before and after it', samples: [...before, ...after] },
  };
}
