import { randomBytes } from 'node:crypto';
import { mkdir, readdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { hasReason, messageOf, TorporError } from '#errors';
import { isRoot } from '#file-trees';
import { findCgroupHome } from '../cgroups/home.js';
import type { Preparation, Runtime, Sandbox, SandboxDriver, SandboxSpec } from '../driver.js';
import type { RelayLink } from '../relay/link.js';
import { adoptSandbox } from './adopt.js';
import { type CheckpointRecord, readCheckpointRecord } from './checkpoint-record.js';
import { Footprint } from './footprint.js';
import { writeIdMappers } from './id-mappers.js';
import { launchSandbox } from './launch.js';
import { planContainers } from './oci.js';
import type { Recipe } from './recipe.js';
import { detectFlags } from './runsc.js';
import { type Claim, Spares } from './spares/spares.js';

export type GvisorOptions = {
  /** It serves one driver at a time. */
  stateDirectory: string;
  /** When a call to runsc counts as hung. One that starts or saves a sandbox gets longer. */
  timeoutMs?: number;
  /** How many sandboxes it may keep created ahead of their restores. With any, `close` must be called. */
  spares?: number;
  /** Hears why a spare could not be made or removed, which fails no call. */
  onSpareFailure?(error: unknown): void;
};

export async function createGvisorDriver({
  stateDirectory,
  timeoutMs = 30_000,
  spares: limit = 0,
  onSpareFailure: onFailure = () => {},
}: GvisorOptions): Promise<SandboxDriver> {
  const sandboxes = resolve(stateDirectory, 'sandboxes');
  const shelf = resolve(stateDirectory, 'spares');
  for (const parent of [sandboxes, shelf]) await mkdir(parent, { recursive: true, mode: 0o700 });
  const idMappers = resolve(stateDirectory, 'bin');
  if (!isRoot()) await writeIdMappers(idMappers);
  // runsc gets none of this process's other variables, which may hold secrets.
  const env = { PATH: `${process.env.PATH ?? '/usr/bin:/bin'}:${idMappers}` };
  const { home: cgroupHome, warning } = await findCgroupHome();
  const flagsByRunsc = new Map<string, string[]>();
  // Tells this driver's sandboxes from leftovers.
  const idPrefix = randomBytes(4).toString('hex');
  const adopted = new Set<string>();
  const footprintIn = (parent: string): Footprint =>
    new Footprint(parent, idPrefix + randomBytes(6).toString('hex'));
  const spares = new Spares({ limit, onFailure, newFootprint: () => footprintIn(shelf) });

  async function recipeOf(spec: SandboxSpec, given: Runtime, record: CheckpointRecord): Promise<Recipe> {
    const runtime = { runsc: resolve(given.runsc), relay: given.relay };
    const flags = flagsByRunsc.get(runtime.runsc) ?? (await detectFlags(runtime.runsc, timeoutMs));
    flagsByRunsc.set(runtime.runsc, flags);
    return { spec, runtime, flags, env, timeoutMs, cgroupHome, record };
  }

  async function restoreInto(
    { spare, entries }: Claim,
    recipe: Recipe,
    checkpoint: string,
  ): Promise<Sandbox> {
    const { footprint } = spare;
    try {
      footprint.moveTo(sandboxes);
      const launchFirst = (): Promise<RelayLink> => spare.restore(recipe, entries, checkpoint);
      return await launchSandbox({ ...recipe, footprint, checkpoint, launchFirst });
    } catch (cause) {
      await spare.remove();
      if (hasReason(cause, 'OUT_OF_MEMORY')) throw cause;
      const message = `A sandbox that was created ahead of time failed: ${messageOf(cause)}`;
      throw new TorporError({ code: 'UNAVAILABLE', reason: 'SPARE_FAILED', message, cause });
    }
  }

  async function destroyLeftoversIn(parent: string): Promise<void> {
    const leftovers = (await readdir(parent)).filter((id) => !id.startsWith(idPrefix) && !adopted.has(id));
    await Promise.all(leftovers.map(async (id) => (await Footprint.leftBehind(parent, id)).remove()));
  }

  return {
    limitsWarning: warning,
    async boot(spec: SandboxSpec, runtime: Runtime, prepare?: Preparation): Promise<Sandbox> {
      const record = { containers: planContainers(spec), listeners: {}, lastOutput: '' };
      const recipe = await recipeOf(spec, runtime, record);
      return launchSandbox({ ...recipe, footprint: footprintIn(sandboxes), prepare });
    },
    async restore(spec: SandboxSpec, runtime: Runtime, from: string): Promise<Sandbox> {
      const checkpoint = resolve(from);
      const recipe = await recipeOf(spec, runtime, await readCheckpointRecord(checkpoint));
      return spares.serve(recipe, (claim) =>
        claim
          ? restoreInto(claim, recipe, checkpoint)
          : launchSandbox({ ...recipe, footprint: footprintIn(sandboxes), checkpoint }),
      );
    },
    async adopt(id: string): Promise<{ sandbox: Sandbox; frozen: boolean }> {
      const result = await adoptSandbox(await Footprint.leftBehind(sandboxes, id), { env, timeoutMs });
      adopted.add(id);
      return result;
    },
    async destroyLeftovers(): Promise<void> {
      await Promise.all([sandboxes, shelf].map(destroyLeftoversIn));
    },
    close: () => spares.close(),
  };
}
