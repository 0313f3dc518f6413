import { join } from 'node:path';
import type { CgroupHome } from '../cgroups/cgroup.js';
import type { Runtime, SandboxSpec } from '../driver.js';
import { type Bundle, specMismatch } from './bundle.js';
import type { CheckpointRecord } from './checkpoint-record.js';
import type { Footprint } from './footprint.js';
import { containerIdOf, Runsc } from './runsc.js';

/** What a sandbox is made from. */
export type Recipe = {
  spec: SandboxSpec;
  runtime: Runtime;
  flags: string[];
  env: NodeJS.ProcessEnv;
  timeoutMs: number;
  cgroupHome?: CgroupHome;
  /** For a boot, what a checkpoint of the untouched sandbox would say. */
  record: CheckpointRecord;
};

export const runscFor = (
  { runtime, flags, env, timeoutMs }: Recipe,
  { id, directory }: Footprint,
  signal: AbortSignal,
): Runsc => new Runsc({ path: runtime.runsc, flags, id, directory, env, timeoutMs, signal });

export function partsOf({ spec, record }: Recipe, index: number): Pick<Bundle, 'plan' | 'container'> {
  const plan = record.containers[index];
  const container = spec.containers.find(({ name }) => name === plan?.name);
  if (plan && container && spec.containers.length === record.containers.length) return { plan, container };
  const names = record.containers.map(({ name }) => name).join(', ');
  throw specMismatch(`The checkpoint can only be restored with the containers that it holds: ${names}.`);
}

export const bundleOf = (recipe: Recipe, { id, directory }: Footprint, index: number): Bundle => ({
  ...partsOf(recipe, index),
  directory: join(directory, String(index)),
  relay: recipe.runtime.relay,
  joins: index > 0 ? containerIdOf(id, 0) : undefined,
});
