import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isSystemError, TorporError } from '#errors';
import { type Cpu, cpuFeatures, hostCpu, missingCpuFeatures, type SnapshotOrigin } from '#snapshots';

// A saved state on this disk is a directory with the same trees as a snapshot.

export const checkpointTree = 'checkpoint';
export const volumesTree = 'volumes';
/** Where the saved state of an actor that runs on is put together. */
export const stagingTree = 'staging';
export const volumeTree = (name: string): string => `${volumesTree}/${name}`;
export const isVolumeTree = (tree: string): boolean => dirname(tree) === volumesTree;

/** What a sandbox was made of, and so what a restore of it needs. */
export type Provenance = Pick<SnapshotOrigin, 'ociSpecs' | 'images' | 'runsc' | 'relay'> & { cpu?: Cpu };

export type LocalState = {
  readonly directory: string;
  provenance: Provenance;
  /** Gives the directory if the caller may move the durable directories out of it. The state is then of no further use. */
  surrenderVolumes?(): string | undefined;
};

export const thisCpu: Cpu = hostCpu();

export const digestsOf = ({ images, runsc, relay }: Provenance): string[] => [
  ...images,
  runsc.digest,
  relay.digest,
];

export async function volumeTreesIn(directory: string): Promise<string[]> {
  const names = await readdir(join(directory, volumesTree)).catch((error: unknown) => {
    if (isSystemError(error, 'ENOENT')) return [];
    throw error;
  });
  return names.map(volumeTree);
}

/** A program goes on using the instructions that it found when it started. */
export function checkCpu({ cpu = thisCpu }: Provenance, worker: string): void {
  const missing = missingCpuFeatures(cpuFeatures(cpu), cpuFeatures(thisCpu));
  if (missing.length === 0) return;
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'INCOMPATIBLE_CPU',
    message:
      `its memory was saved on a CPU with ${missing.join(', ')}, which the worker "${worker}" lacks. ` +
      'Add a worker with such a CPU, or boot it afresh with "torpor restart actor".',
  });
}
