import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { pause } from '#concurrency';
import { present } from '#domain';
import { removeTree, treeBytes } from '#file-trees';
import { snapshotPrefix } from '#protocol';
import { BareActor } from '../bare/bare-actor.js';
import type { BareProgram } from '../bare/bare-program.js';
import type { Bench } from '../cases/case.js';
import type { LoadKind } from '../load.js';
import { interleave, timed } from '../measure.js';
import type { Row, Target } from '../results/row.js';
import { ref, type Site } from '../site.js';
import { deleteActor, type Loaded, loaded, loadedActor } from './loaded-actor.js';
import { OnlyWorker } from './only-worker.js';
import { warmMemory } from './warm-memory.js';

export type Subject = {
  kind: LoadKind;
  size: number;
  rounds: number;
  /** Ends the titles of its rows. */
  title: string;
  targets?: { time: Target; bytes: Target };
};

type Sample = { wakeMs: number; sleepMs: number; bytes: number };

const mebibyte = 1024 * 1024;
const settleMs = 300;

async function round(
  bench: Bench,
  { count, load, sleep }: Loaded,
  imageBytes: number,
): Promise<Omit<Sample, 'bytes'>> {
  const { firstByteMs } = await count();
  await load.change();
  await pause(settleMs);
  await warmMemory(bench, (1.25 * imageBytes) / mebibyte);
  return { wakeMs: firstByteMs, sleepMs: await sleep() };
}

/** What the actor's latest snapshot added to the store, as found there. */
async function addedBytes(site: Site, name: string): Promise<number> {
  const { status } = await site.api.control.getActor({ actor: ref(name) });
  const id = basename(present(status?.externalSnapshot).snapshotUri);
  return treeBytes(join(site.torpor.data, 'store', snapshotPrefix(id)));
}

/** A checkpoint has no durable directory, so the plain way to save one is an archive. */
async function archive(bench: Bench, data: string): Promise<[milliseconds: number, bytes: number]> {
  const file = join(bench.directory(), 'data.tar');
  const [milliseconds] = await timed(() => promisify(execFile)('tar', ['-cf', file, '-C', data, '.']));
  const { size } = statSync(file);
  await removeTree(file);
  return [milliseconds, size];
}

/** Each round wakes the program, has it change a little, and saves it. In the end all of it is read back. */
export async function suspendRows(
  bench: Bench,
  site: Site,
  program: BareProgram,
  subject: Subject,
): Promise<Row[]> {
  const { kind, size, rounds, title, targets } = subject;
  const hasFiles = kind === 'workspace';
  const worker = new OnlyWorker(site);
  const bare = await BareActor.boot(bench, program);
  const [actor, plain] = await Promise.all([loadedActor(site, kind, kind, size), loaded(bare, kind, size)]);
  await Promise.all([actor.sleep(), plain.sleep()]);
  await worker.settled();
  const imageBytes = await treeBytes(bare.image);
  const { torpor, baseline } = await interleave<'torpor' | 'baseline', Sample>(
    { rounds },
    {
      async torpor() {
        const times = await round(bench, actor, imageBytes);
        await worker.settled();
        return { ...times, bytes: await addedBytes(site, kind) };
      },
      async baseline() {
        const { wakeMs, sleepMs } = await round(bench, plain, imageBytes);
        const [archiveMs, archiveBytes] = hasFiles ? await archive(bench, bare.data) : [0, 0];
        return { wakeMs, sleepMs: sleepMs + archiveMs, bytes: (await treeBytes(bare.image)) + archiveBytes };
      },
    },
  );
  await worker.loseCache();
  await Promise.all([actor.load.verify(), plain.load.verify()]);
  await Promise.all([deleteActor(site, kind), plain.sleep()]);

  const row = (
    what: string,
    unit: string,
    pick: (sample: Sample) => number,
    against: string,
    target?: Target,
  ): Row => ({
    title: `${what}, ${title}`,
    unit,
    samples: torpor.map(pick),
    baseline: { title: against, samples: baseline.map(pick), target },
  });
  const tar = hasFiles ? ' and `tar`' : '';
  return [
    row('Suspend', 'ms', ({ sleepMs }) => sleepMs, `bare \`runsc checkpoint\`${tar}`, targets?.time),
    row('Bytes stored', 'MiB', ({ bytes }) => bytes / mebibyte, `the raw image${tar}`, targets?.bytes),
    ...(hasFiles
      ? [row('Request to first byte, cached', 'ms', ({ wakeMs }) => wakeMs, 'bare `runsc restore`')]
      : []),
  ];
}
