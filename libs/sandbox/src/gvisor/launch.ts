import { TorporError } from '#errors';
import { describeMemoryLimit, hostLimits } from '../cgroups/limits.js';
import type { Preparation, Sandbox, SandboxProcess } from '../driver.js';
import { type RelayLink, sandboxGone } from '../relay/link.js';
import { RelayNetwork } from '../relay/network.js';
import { specMismatch, writeBundle } from './bundle.js';
import { Container } from './container.js';
import type { Footprint } from './footprint.js';
import { Freezer } from './freezer.js';
import { identify } from './host/host-processes.js';
import { connectPipes } from './pipes.js';
import { bundleOf, partsOf, type Recipe, runscFor } from './recipe.js';
import { containerIdOf, type Runsc } from './runsc.js';
import { GvisorSandbox } from './sandbox.js';

export type LaunchRequest = Recipe & {
  footprint: Footprint;
  checkpoint?: string;
  prepare?: Preparation;
  /** Starts the first container, if that and the footprint have been created ahead of time. */
  launchFirst?(): Promise<RelayLink>;
};

async function launchContainer(request: LaunchRequest, runsc: Runsc, index: number): Promise<RelayLink> {
  const { footprint, checkpoint, launchFirst } = request;
  if (index === 0 && launchFirst) return launchFirst();
  const bundle = bundleOf(request, footprint, index);
  writeBundle(bundle);
  const containerId = containerIdOf(footprint.id, index);
  const wrapper = footprint.cgroup?.wrapper ?? [];
  const { link, launched: pid } = await connectPipes(bundle.directory, (stdio) =>
    runsc.launch({ containerId, bundle: bundle.directory, stdio, checkpoint, wrapper }),
  );
  footprint.kernel ??= identify(pid);
  return link;
}

/** Boots or restores a sandbox, and leaves nothing behind if that fails. */
export async function launchSandbox(request: LaunchRequest): Promise<Sandbox> {
  const { spec, footprint, record, checkpoint, prepare } = request;
  const lifetime = new AbortController();
  const runsc = runscFor(request, footprint, lifetime.signal);
  const limits = hostLimits(spec);
  const launched: Container[] = [];
  try {
    if (!request.launchFirst) await footprint.create(request.cgroupHome, limits);
    for (const index of record.containers.keys()) {
      const { plan, container } = partsOf(request, index);
      launched.push(new Container(plan, container, await launchContainer(request, runsc, index)));
    }
    const [first] = launched;
    if (!first) throw specMismatch('A sandbox needs at least one container.');

    const network = new RelayNetwork(first.link, record.listeners, record.connections);
    const start = (container: Container): Promise<SandboxProcess> => {
      if (checkpoint) return container.resumeProgram(container === first ? network : undefined);
      return container.startProgram(container === first ? async () => prepare?.(network) : undefined);
    };
    const programs: SandboxProcess[] = [];
    for (const container of launched) programs.push(await start(container));
    // Only now, so that a small share of a core does not slow the start.
    await footprint.cgroup?.limitCpu(limits.cpuMillis);

    const freezer = Freezer.ofNewSandbox(runsc);
    const parts = { footprint, containers: launched, runsc, freezer, network, limits, lifetime };
    return GvisorSandbox.launched(parts, programs, record.lastOutput);
  } catch (cause) {
    for (const { link } of launched) link.close(sandboxGone('The sandbox failed to start.'));
    const outOfMemory = await footprint.cgroup?.ranOutOfMemory();
    await footprint.remove();
    if (!outOfMemory) throw cause;
    const limit = describeMemoryLimit(limits);
    const message = limit
      ? `The sandbox went over its memory limit of ${limit} while it started. Raise the limit.`
      : 'The machine ran out of memory while the sandbox started.';
    throw new TorporError({ code: 'RESOURCE_EXHAUSTED', reason: 'OUT_OF_MEMORY', message, cause });
  }
}
