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
  /** Further rounds, each after a pause in place of `warmMemory`, as an idle actor's suspend comes. */
  idleRounds?: number;
  /** Ends the titles of its rows. */
  title: string;
  targets?: { time: Target; bytes: Target };
};

type Sample = { wakeMs: number; sleepMs: number; bytes: number };

type Series = Record<'torpor' | 'baseline', Sample[]>;

const mebibyte = 1024 * 1024;
const settleMs = 300;
const idleMs = 5000;

async function round(
  { count, load, sleep }: Loaded,
  prepare: () => Promise<void>,
): Promise<Omit<Sample, 'bytes'>> {
  const { firstByteMs } = await count();
  await load.change();
  await prepare();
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
  const { kind, size, rounds, idleRounds = 0, title, targets } = subject;
  const hasFiles = kind === 'workspace';
  const worker = new OnlyWorker(site);
  const bare = await BareActor.boot(bench, program);
  const [actor, plain] = await Promise.all([loadedActor(site, kind, kind, size), loaded(bare, kind, size)]);
  await Promise.all([actor.sleep(), plain.sleep()]);
  await worker.settled();
  const imageBytes = await treeBytes(bare.image);
  const series = (rounds: number, prepare: () => Promise<void>): Promise<Series> =>
    interleave(
      { rounds },
      {
        async torpor() {
          const times = await round(actor, prepare);
          await worker.settled();
          return { ...times, bytes: await addedBytes(site, kind) };
        },
        async baseline() {
          const { wakeMs, sleepMs } = await round(plain, prepare);
          const [archiveMs, archiveBytes] = hasFiles ? await archive(bench, bare.data) : [0, 0];
          return {
            wakeMs,
            sleepMs: sleepMs + archiveMs,
            bytes: (await treeBytes(bare.image)) + archiveBytes,
          };
        },
      },
    );
  const warm = await series(rounds, () =>
    pause(settleMs).then(() => warmMemory(bench, (1.25 * imageBytes) / mebibyte)),
  );
  const idle = await series(idleRounds, () => pause(idleMs));
  await worker.loseCache();
  await Promise.all([actor.load.verify(), plain.load.verify()]);
  await Promise.all([deleteActor(site, kind), plain.sleep()]);

  const tar = hasFiles ? ' and `tar`' : '';
  const time: Figure = {
    unit: 'ms',
    of: ({ sleepMs }) => sleepMs,
    against: `bare \`runsc checkpoint\`${tar}`,
    target: targets?.time,
  };
  const bytes: Figure = {
    unit: 'MiB',
    of: ({ bytes }) => bytes / mebibyte,
    against: `the raw image${tar}`,
    target: targets?.bytes,
  };
  const wake: Figure = { unit: 'ms', of: ({ wakeMs }) => wakeMs, against: 'bare `runsc restore`' };
  return [
    rowOf(`Suspend, ${title}`, warm, time),
    ...(idleRounds > 0 ? [rowOf(`Suspend after ${idleMs / 1000} s of rest, ${title}`, idle, time)] : []),
    rowOf(`Bytes stored, ${title}`, warm, bytes),
    ...(hasFiles ? [rowOf(`Request to first byte, cached, ${title}`, warm, wake)] : []),
  ];
}

type Figure = { unit: string; of(sample: Sample): number; against: string; target?: Target };

const rowOf = (title: string, { torpor, baseline }: Series, { unit, of, against, target }: Figure): Row => ({
  title,
  unit,
  samples: torpor.map(of),
  baseline: { title: against, samples: baseline.map(of), target },
});
