import { finished } from 'node:stream/promises';
import { setTimeout as delay } from 'node:timers/promises';
import type { Command, ContainerSpec, SandboxProcess } from '../driver.js';
import type { OutputTail } from '../output-tail.js';
import type { RelayLink } from '../relay/link.js';
import type { RelayNetwork } from '../relay/network.js';
import { attachProcess, spawnProcess } from '../relay/processes.js';
import type { ContainerPlan } from './oci.js';

/** The container's own program is the first that its relay starts, and so always has these streams. */
const programId = 1;
const programStreams = [programId, programId + 2];

/** A child that the program left running may hold its output open for good. */
const lastOutputWaitMs = 250;

/** How a container's own program is started, which is also the default for its commands. */
export type Program = Pick<ContainerSpec, 'args' | 'env' | 'cwd' | 'user' | 'capabilities'>;

/** One running container, as seen through its relay. */
export class Container {
  constructor(
    readonly plan: ContainerPlan,
    readonly program: Program,
    readonly link: RelayLink,
  ) {}

  async startProgram(prepare?: () => Promise<void>): Promise<SandboxProcess> {
    await this.link.hold();
    this.link.run();
    const id = this.link.reserveProcess();
    await prepare?.();
    const program = await spawnProcess(this.link, { ...this.program, createCwd: true }, id);
    program.stdio.end();
    return program;
  }

  async resumeProgram(network?: RelayNetwork): Promise<SandboxProcess> {
    const open = await this.link.hold();
    // The relay must stay held until its lasting streams are taken up, or what they carry would be lost.
    const kept = [...programStreams, ...(network?.takeUp(open) ?? [])];
    for (const id of open) if (!kept.includes(id)) this.link.reset(id);
    const program = attachProcess(this.link, programId);
    this.link.run();
    return program;
  }

  /** Leaves only the program's streams and those that are spared open, and the relay held. */
  async quiesce(spared: number[], reason: Error): Promise<void> {
    this.link.resetAllBut([...programStreams, ...spared], reason);
    await this.link.hold();
  }

  spawn({ args, terminal, ...given }: Command): Promise<SandboxProcess> {
    const { env = this.program.env, cwd = this.program.cwd, user = this.program.user } = given;
    return spawnProcess(this.link, {
      args,
      env,
      cwd,
      user,
      terminal,
      capabilities: this.program.capabilities,
    });
  }
}

/** Records a program's output, and resolves with its exit code once its last words are in. */
export async function watchProgram(
  { stdio, stderr, exited }: SandboxProcess,
  container: string,
  tail: OutputTail,
): Promise<number> {
  const outputs = stderr ? [stdio, stderr] : [stdio];
  stdio.on('data', (bytes: Buffer) => tail.record({ container, stream: 'stdout', bytes }));
  stderr?.on('data', (bytes: Buffer) => tail.record({ container, stream: 'stderr', bytes }));
  const drained = Promise.allSettled(outputs.map((output) => finished(output, { writable: false })));
  const exitCode = await exited;
  await Promise.race([drained, delay(lastOutputWaitMs, undefined, { ref: false })]);
  return exitCode;
}
