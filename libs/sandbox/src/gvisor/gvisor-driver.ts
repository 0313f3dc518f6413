import { randomBytes } from 'node:crypto';
import { mkdir, readdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { findCgroupHome } from '../cgroups/home.js';
import type { Runtime, Sandbox, SandboxDriver, SandboxSpec } from '../driver.js';
import { adoptSandbox } from './adopt.js';
import { type CheckpointRecord, readCheckpointRecord } from './checkpoint-record.js';
import { Footprint } from './footprint.js';
import { writeIdMappers } from './id-mappers.js';
import { type LaunchRequest, launchSandbox } from './launch.js';
import { planContainers } from './oci.js';
import { detectFlags } from './runsc.js';

export type GvisorOptions = {
  /** It serves one driver at a time. */
  stateDirectory: string;
  /** When a call to runsc counts as hung. One that starts or saves a sandbox gets longer. */
  timeoutMs?: number;
};

export async function createGvisorDriver({
  stateDirectory,
  timeoutMs = 30_000,
}: GvisorOptions): Promise<SandboxDriver> {
  const sandboxes = resolve(stateDirectory, 'sandboxes');
  await mkdir(sandboxes, { recursive: true, mode: 0o700 });
  const idMappers = resolve(stateDirectory, 'bin');
  if (process.geteuid?.() !== 0) await writeIdMappers(idMappers);
  // runsc gets none of this process's other variables, which may hold secrets.
  const env = { PATH: `${process.env.PATH ?? '/usr/bin:/bin'}:${idMappers}` };
  const { home: cgroupHome, warning } = await findCgroupHome();
  const flagsByRunsc = new Map<string, string[]>();
  // Tells this driver's sandboxes from leftovers.
  const idPrefix = randomBytes(4).toString('hex');
  const adopted = new Set<string>();

  async function launch(
    spec: SandboxSpec,
    given: Runtime,
    record: CheckpointRecord,
    how: Pick<LaunchRequest, 'checkpoint' | 'prepare'>,
  ): Promise<Sandbox> {
    const runtime = { runsc: resolve(given.runsc), relay: given.relay };
    const flags = flagsByRunsc.get(runtime.runsc) ?? (await detectFlags(runtime.runsc, timeoutMs));
    flagsByRunsc.set(runtime.runsc, flags);
    const footprint = new Footprint(sandboxes, idPrefix + randomBytes(6).toString('hex'));
    return launchSandbox({ spec, runtime, flags, env, timeoutMs, footprint, cgroupHome, record, ...how });
  }

  return {
    limitsWarning: warning,
    boot: async (spec, runtime, prepare) =>
      launch(spec, runtime, { containers: planContainers(spec), listeners: {}, lastOutput: '' }, { prepare }),
    restore: async (spec, runtime, checkpoint) =>
      launch(spec, runtime, await readCheckpointRecord(checkpoint), { checkpoint: resolve(checkpoint) }),
    async adopt(id: string): Promise<{ sandbox: Sandbox; frozen: boolean }> {
      const result = await adoptSandbox(await Footprint.leftBehind(sandboxes, id), { env, timeoutMs });
      adopted.add(id);
      return result;
    },
    async destroyLeftovers(): Promise<void> {
      const leftovers = (await readdir(sandboxes)).filter(
        (id) => !id.startsWith(idPrefix) && !adopted.has(id),
      );
      await Promise.all(leftovers.map(async (id) => (await Footprint.leftBehind(sandboxes, id)).remove()));
    },
  };
}
