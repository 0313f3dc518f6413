import { pause } from '#concurrency';
import { removeTree, syncTree } from '#file-trees';
import { type ObjectStore, openStore } from '#object-store';
import { BareActor } from '../bare/bare-actor.js';
import { type BareProgram, bareProgram } from '../bare/bare-program.js';
import { downloadWhole, uploadWhole } from '../bare/whole-image.js';
import { interleave, timed } from '../measure.js';
import type { Row } from '../results/row.js';
import { Site } from '../site.js';
import { deleteActor, loaded, loadedActor } from '../storage/loaded-actor.js';
import { OnlyWorker } from '../storage/only-worker.js';
import { startS3 } from '../storage/s3-server.js';
import { warmMemory } from '../storage/warm-memory.js';
import type { Bench, Case } from './case.js';

/** So that what the last sample set going is not on the next one's clock. */
const settleMs = 300;

async function wakeRow(bench: Bench, site: Site, program: BareProgram, store: ObjectStore): Promise<Row> {
  const mebibytes = bench.quick ? 128 : 512;
  const worker = new OnlyWorker(site);
  const bare = await BareActor.boot(bench, program);
  const [actor, plain] = await Promise.all([
    loadedActor(site, 'cold', 'buffers', mebibytes),
    loaded(bare, 'buffers', mebibytes),
  ]);
  await Promise.all([actor.sleep(), plain.sleep()]);
  await worker.settled(0);
  const image = await uploadWhole(store, bare.image);

  // For the image on the disk, and again in the sandbox.
  const prepare = (): Promise<void> => pause(settleMs).then(() => warmMemory(bench, 2.25 * mebibytes));

  const samples = await interleave(
    { rounds: bench.quick ? 2 : 5 },
    {
      async torpor() {
        await prepare();
        const { firstByteMs } = await actor.count();
        await actor.load.verify();
        await actor.sleep();
        await worker.settled(0);
        return firstByteMs;
      },
      async baseline() {
        const [directory, sandbox] = [bench.directory(), program.bundle(bare.data)];
        await prepare();
        const [readyMs] = await timed(async () => {
          await downloadWhole(store, image, directory);
          await sandbox.restore(directory);
        });
        const { firstByteMs, value } = await sandbox.call('/count');
        if (value !== 1) throw new Error(`The first request was answered with ${value}.`);
        await plain.load.verify((path) => sandbox.call(path));
        await sandbox.destroy();
        await removeTree(directory);
        await syncTree(bare.data);
        return readyMs + firstByteMs;
      },
    },
  );
  await deleteActor(site, 'cold');
  return {
    title: `Request to first byte, ${mebibytes} MiB of buffers, empty cache, from S3`,
    unit: 'ms',
    samples: samples.torpor,
    baseline: {
      title: 'download, decode, verify, bare restore',
      samples: samples.baseline,
      target: { atMost: 1 },
    },
  };
}

/** Over the first suspend, which stores everything, and a wake from the store. */
async function peakWith(site: Site, mebibytes: number): Promise<number> {
  const worker = new OnlyWorker(site);
  const name = `holds-${mebibytes}`;
  const actor = await loadedActor(site, name, 'buffers', mebibytes);
  const peak = await worker.peakMiB(async () => {
    await actor.sleep();
    await worker.settled(0);
    await actor.count();
  });
  await actor.load.verify();
  await deleteActor(site, name);
  return peak;
}

async function memoryRow({ quick }: Bench, site: Site): Promise<Row> {
  const [small, large] = quick ? [64, 256] : [256, 2048];
  const baseline = { title: `with ${small} MiB`, samples: [await peakWith(site, small)] };
  const title = `A worker's peak memory over a suspend and a wake from S3, ${large} MiB of buffers`;
  return { title, unit: 'MiB', samples: [await peakWith(site, large)], baseline };
}

export const coldWake: Case = {
  name: 'cold-wake',
  about: "The wake of a large actor from S3, on a worker with an empty cache, and that worker's memory",
  runs: 'unless quick',
  async run(bench) {
    const s3 = await startS3(bench);
    const options = {
      args: ['--workers', '1', '--store', s3.url('torpor')],
      env: { TORPOR_WORKER_CACHE_MIB: '0' },
    };
    const [site, program] = await Promise.all([Site.start(bench, options), bareProgram(bench)]);
    await site.deploy('actor');
    const wake = await wakeRow(bench, site, program, openStore(s3.url('bare')));
    bench.say("the worker's memory");
    return [wake, await memoryRow(bench, site)];
  },
};
