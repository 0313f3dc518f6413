import { join } from 'node:path';
import { TorporError } from '#errors';
import type { CgroupHome } from '../cgroups/cgroup.js';
import { describeMemoryLimit, hostLimits } from '../cgroups/limits.js';
import type { Preparation, Runtime, Sandbox, SandboxProcess, SandboxSpec } from '../driver.js';
import { sandboxGone } from '../relay/link.js';
import { RelayNetwork } from '../relay/network.js';
import { specMismatch, writeBundle } from './bundle.js';
import type { CheckpointRecord } from './checkpoint-record.js';
import { Container } from './container.js';
import type { Footprint } from './footprint.js';
import { Freezer } from './freezer.js';
import { identify } from './host-processes.js';
import { connectPipes } from './pipes.js';
import { containerIdOf, Runsc } from './runsc.js';
import { GvisorSandbox } from './sandbox.js';

export type LaunchRequest = {
  spec: SandboxSpec;
  runtime: Runtime;
  flags: string[];
  env: NodeJS.ProcessEnv;
  timeoutMs: number;
  footprint: Footprint;
  cgroupHome?: CgroupHome;
  /** For a boot, what a checkpoint of the untouched sandbox would say. */
  record: CheckpointRecord;
  checkpoint?: string;
  prepare?: Preparation;
};

async function* launchContainers(request: LaunchRequest, runsc: Runsc): AsyncGenerator<Container> {
  const { spec, runtime, footprint, record, checkpoint } = request;
  for (const [index, plan] of record.containers.entries()) {
    const container = spec.containers.find(({ name }) => name === plan.name);
    if (!container || spec.containers.length !== record.containers.length) {
      const names = record.containers.map(({ name }) => name).join(', ');
      throw specMismatch(`The checkpoint can only be restored with the containers that it holds: ${names}.`);
    }
    const bundle = join(footprint.directory, String(index));
    const joins = index > 0 ? containerIdOf(footprint.id, 0) : undefined;
    await writeBundle({ directory: bundle, plan, container, relay: runtime.relay, joins });
    const wrapper = footprint.cgroup?.wrapper ?? [];
    const { link, launched: pid } = await connectPipes(bundle, (stdio) =>
      runsc.launch({ containerId: containerIdOf(footprint.id, index), bundle, stdio, checkpoint, wrapper }),
    );
    footprint.kernel ??= identify(pid);
    yield new Container(plan, container, link);
  }
}

/** Boots or restores a sandbox, and leaves nothing behind if that fails. */
export async function launchSandbox(request: LaunchRequest): Promise<Sandbox> {
  const { spec, runtime, flags, env, timeoutMs, footprint, record, checkpoint, prepare } = request;
  const { id, directory } = footprint;
  const lifetime = new AbortController();
  const runsc = new Runsc({
    path: runtime.runsc,
    flags,
    id,
    directory,
    env,
    timeoutMs,
    signal: lifetime.signal,
  });
  const limits = hostLimits(spec);
  const launched: Container[] = [];
  try {
    await footprint.create(limits.memoryBytes || limits.cpuMillis ? request.cgroupHome : undefined);
    if (limits.memoryBytes) await footprint.cgroup?.limitMemory(limits.memoryBytes);
    for await (const container of launchContainers(request, runsc)) launched.push(container);
    const [first] = launched;
    if (!first) throw specMismatch('A sandbox needs at least one container.');

    const network = new RelayNetwork(first.link, record.listeners);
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
