import { join } from 'node:path';
import { TorporError } from '#errors';
import type { CgroupHome } from '../cgroups/cgroup.js';
import { hostLimits } from '../cgroups/limits.js';
import type { Runtime, Sandbox, SandboxSpec } from '../driver.js';
import { OutputTail } from '../output-tail.js';
import { sandboxGone } from '../relay/link.js';
import { RelayNetwork } from '../relay/network.js';
import { specMismatch, writeBundle } from './bundle.js';
import type { CheckpointRecord } from './checkpoint-record.js';
import { Container } from './container.js';
import type { Footprint } from './footprint.js';
import { Freezer } from './freezer.js';
import { identify } from './host-processes.js';
import { connectPipes } from './pipes.js';
import { Runsc, runscRoot } from './runsc.js';
import { GvisorSandbox, type SandboxParts } from './sandbox.js';

export type LaunchRequest = {
  spec: SandboxSpec;
  runtime: Runtime;
  flags: string[];
  env: NodeJS.ProcessEnv;
  footprint: Footprint;
  cgroupHome?: CgroupHome;
  /** For a boot, what a checkpoint of the untouched sandbox would say. */
  record: CheckpointRecord;
  checkpoint?: string;
};

/** runsc matches ids by prefix, so none may begin with another. */
const containerId = ({ id }: Footprint, index: number): string => `${index}-${id}`;

async function* launchContainers(request: LaunchRequest, runsc: Runsc): AsyncGenerator<Container> {
  const { spec, runtime, footprint, record, checkpoint } = request;
  for (const [index, plan] of record.containers.entries()) {
    const container = spec.containers.find(({ name }) => name === plan.name);
    if (!container || spec.containers.length !== record.containers.length) {
      const names = record.containers.map(({ name }) => name).join(', ');
      throw specMismatch(`The checkpoint can only be restored with the containers that it holds: ${names}.`);
    }
    const bundle = join(footprint.directory, String(index));
    const joins = index > 0 ? containerId(footprint, 0) : undefined;
    await writeBundle({ directory: bundle, plan, container, relay: runtime.relay, joins });
    const wrapper = footprint.cgroup?.wrapper ?? [];
    const { link, launched: pid } = await connectPipes(bundle, (stdio) =>
      runsc.launch({ containerId: containerId(footprint, index), bundle, stdio, checkpoint, wrapper }),
    );
    footprint.kernel ??= identify(pid);
    yield new Container(plan, container, link);
  }
}

/** Boots or restores a sandbox, and leaves nothing behind if that fails. */
export async function launchSandbox(request: LaunchRequest): Promise<Sandbox> {
  const { spec, runtime, flags, env, footprint, record, checkpoint } = request;
  const { id, directory } = footprint;
  const lifetime = new AbortController();
  const runsc = new Runsc({ path: runtime.runsc, flags, id, directory, env, signal: lifetime.signal });
  const limits = hostLimits(spec);
  const launched: Container[] = [];
  try {
    await footprint.create(limits.memoryBytes || limits.cpuMillis ? request.cgroupHome : undefined);
    if (limits.memoryBytes) await footprint.cgroup?.limitMemory(limits.memoryBytes);
    for await (const container of launchContainers(request, runsc)) launched.push(container);
    const [first] = launched;
    if (!first) throw specMismatch('A sandbox needs at least one container.');

    const containers: SandboxParts['containers'] = [];
    for (const container of launched) {
      const listeners = container === first ? Object.values(record.listeners) : [];
      const program = await (checkpoint ? container.resumeProgram(listeners) : container.startProgram());
      containers.push({ container, program });
    }
    // Only now, so that a small share of a core does not slow the start.
    await footprint.cgroup?.limitCpu(limits.cpuMillis);

    const rootId = containerId(footprint, 0);
    const tail = new OutputTail();
    tail.append(record.lastOutput);
    return new GvisorSandbox({
      footprint,
      containers,
      network: new RelayNetwork(first.link, record.listeners),
      freezer: new Freezer(runsc, join(directory, runscRoot(id)), rootId, lifetime.signal),
      tail,
      limits,
      save: (target) => runsc.checkpoint(rootId, target),
      lifetime,
    });
  } catch (cause) {
    for (const { link } of launched) link.close(sandboxGone('The sandbox failed to start.'));
    const outOfMemory = await footprint.cgroup?.ranOutOfMemory();
    await footprint.remove();
    if (!outOfMemory) throw cause;
    const message = 'The sandbox ran out of memory while it started. Raise its memory limit.';
    throw new TorporError({ code: 'RESOURCE_EXHAUSTED', reason: 'OUT_OF_MEMORY', message, cause });
  }
}
