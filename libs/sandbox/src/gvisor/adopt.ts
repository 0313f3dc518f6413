import { join } from 'node:path';
import { endsWithin } from '#concurrency';
import type { Sandbox, SandboxProcess } from '../driver.js';
import { sandboxGone } from '../relay/link.js';
import { RelayNetwork } from '../relay/network.js';
import { Container } from './container.js';
import type { Footprint } from './footprint.js';
import { Freezer } from './freezer.js';
import { withArguments } from './host/host-processes.js';
import { reopenPipes } from './pipes.js';
import { readRunningRecord } from './running-record.js';
import { Runsc, runscRoot } from './runsc.js';
import { GvisorSandbox, type SandboxParts } from './sandbox.js';

/** A sandbox that was last being frozen or thawed, and stays silent for this long, is frozen. */
const silenceOfFrozenMs = 5000;

export async function adoptSandbox(
  footprint: Footprint,
  host: { env: NodeJS.ProcessEnv; timeoutMs: number },
): Promise<{ sandbox: Sandbox; frozen: boolean }> {
  const { id, directory } = footprint;
  const { limits, listeners, ...record } = await readRunningRecord(directory);
  const lifetime = new AbortController();
  const runsc = new Runsc({ ...record.runsc, ...host, id, directory, signal: lifetime.signal });
  const freezer = Freezer.ofAdoptedSandbox(runsc);
  const containers: Container[] = [];
  try {
    for (const [index, { plan, program }] of record.containers.entries())
      containers.push(new Container(plan, program, reopenPipes(join(directory, String(index)))));
  } catch (error) {
    for (const { link } of containers) link.close(sandboxGone('The sandbox could not be adopted.'));
    throw error;
  }
  // By its command line too, since the id may be another process's by now. And only with the pipes open,
  // which tell of a later death but not of an earlier one.
  footprint.kernel = withArguments(`--root=${runscRoot(id)}`).find(({ pid }) => pid === record.kernelPid);
  const frozen = freezer.isFrozen === true;
  const network = new RelayNetwork((containers[0] as Container).link, listeners);
  const parts = { footprint, containers, runsc, freezer, network, limits, lifetime };
  return { sandbox: GvisorSandbox.adopted(parts, () => takeUpPrograms(parts, { frozen })), frozen };
}

async function takeUpPrograms(
  { footprint, containers, runsc, freezer, network, limits }: SandboxParts,
  { frozen }: { frozen: boolean },
): Promise<SandboxProcess[]> {
  if (!footprint.kernel) throw sandboxGone('The sandbox stopped.');
  // A save must not meet writes to the pipes, and it lifts the CPU limit.
  await runsc.awaitEarlierCalls();
  await footprint.cgroup?.limitCpu(limits.cpuMillis);
  if (freezer.isFrozen) await freezer.thaw();
  const programs = Promise.all(
    containers.map((container, index) => container.resumeProgram(index === 0 ? network : undefined)),
  );
  if (freezer.isFrozen === undefined) {
    freezer.observe({ frozen: !(await endsWithin(programs, silenceOfFrozenMs)) });
    await freezer.thaw();
  }
  await programs;
  if (frozen) await freezer.freeze();
  return programs;
}
