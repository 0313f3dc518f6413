import { join, resolve } from 'node:path';
import type { Duplex } from 'node:stream';
import pLimit from 'p-limit';
import { hasReason, messageOf, TorporError } from '#errors';
import { describeMemoryLimit } from '../cgroups/limits.js';
import type {
  Command,
  ConnectionHandler,
  DatagramHandler,
  Ending,
  Endpoint,
  HeldSpace,
  Limits,
  Output,
  Sandbox,
  SandboxProcess,
  Service,
  Spared,
} from '../driver.js';
import { OutputTail } from '../output-tail.js';
import { idsOf, saveConnections, settle } from '../relay/kept-connections.js';
import { sandboxGone } from '../relay/link.js';
import type { RelayNetwork } from '../relay/network.js';
import { openService } from '../relay/services.js';
import { writeCheckpointRecord } from './checkpoint-record.js';
import { type Container, watchProgram } from './container.js';
import type { Footprint } from './footprint.js';
import type { Freezer } from './freezer.js';
import { spaceHeldBy } from './held-space.js';
import { descendantsCpuMillis } from './host/host-processes.js';
import { relayPath } from './oci.js';
import { writeRunningRecord } from './running-record.js';
import { containerIdOf, type Runsc } from './runsc.js';
import { silenceDroppedWatches } from './state/dropped-watches.js';

/** The kernel may kill just one of gVisor's processes, after which the rest hang without a sign. */
const memoryCheckMs = 250;

export type SandboxParts = {
  footprint: Footprint;
  containers: Container[];
  runsc: Runsc;
  freezer: Freezer;
  /** As reached through the first container. */
  network: RelayNetwork;
  limits: Limits;
  /** Aborting it ends every call to runsc. */
  lifetime: AbortController;
};

export class GvisorSandbox implements Sandbox {
  readonly id: string;
  readonly ended: Promise<Ending>;
  private announceEnding!: (ending: Ending) => void;
  private readonly containers: Container[];
  private readonly network: RelayNetwork;
  private readonly tail = new OutputTail();
  private readonly inTurn = pLimit(1);
  private readonly memoryWatch?: NodeJS.Timeout;
  /** Settles once the relays take requests, or never will. */
  private reachable: Promise<void> = Promise.resolve();
  private removal?: Promise<void>;
  private cpuSeen = 0;
  /** It was frozen when its CPU time was last read, and has been since. */
  private cpuSeenIsCurrent = false;

  private constructor(private readonly parts: SandboxParts) {
    this.id = parts.footprint.id;
    this.ended = new Promise((announce) => {
      this.announceEnding = announce;
    });
    this.containers = parts.containers;
    this.network = parts.network;
    this.network.onListenersChanged = () => GvisorSandbox.record(parts);
    for (const { link } of this.containers) void link.closed.then((reason) => this.die(reason));
    const { cgroup } = parts.footprint;
    if (cgroup && parts.limits.memoryBytes)
      this.memoryWatch = setInterval(async () => {
        if (await cgroup.ranOutOfMemory()) await this.die(sandboxGone('The sandbox ran out of memory.'));
      }, memoryCheckMs).unref();
  }

  static launched(parts: SandboxParts, programs: SandboxProcess[], lastOutput: string): Sandbox {
    GvisorSandbox.record(parts);
    const sandbox = new GvisorSandbox(parts);
    sandbox.tail.append(lastOutput);
    sandbox.watch(programs);
    return sandbox;
  }

  static adopted(parts: SandboxParts, takeUpPrograms: () => Promise<SandboxProcess[]>): Sandbox {
    const sandbox = new GvisorSandbox(parts);
    sandbox.reachable = sandbox
      .exclusively(async () => sandbox.watch(await takeUpPrograms()))
      .catch((error) => sandbox.die(error));
    return sandbox;
  }

  private static record({
    footprint,
    containers,
    runsc,
    network: { listeners },
    limits,
  }: SandboxParts): void {
    const kernelPid = footprint.kernel?.pid ?? 0;
    writeRunningRecord(footprint.directory, { runsc: runsc.setup, kernelPid, containers, listeners, limits });
  }

  async connect(port: number): Promise<Duplex> {
    await this.reachable;
    return this.network.connect(port).catch(async (error) => {
      if (hasReason(error, 'SANDBOX_UNRESPONSIVE')) await this.checkKernel();
      throw error;
    });
  }

  async listen(endpoint: Endpoint, handle: ConnectionHandler): Promise<void> {
    await this.reachable;
    return this.network.listen(endpoint, handle);
  }

  async listenForDatagrams(endpoint: Endpoint, handle: DatagramHandler): Promise<void> {
    await this.reachable;
    return this.network.listenForDatagrams(endpoint, handle);
  }

  stopListening(endpoint: Endpoint): void {
    this.network.stopListening(endpoint);
  }

  async listeningAt(): Promise<Endpoint[]> {
    await this.reachable;
    return this.network.listeningAt();
  }

  takeSavedConnections(): Map<string, Duplex> {
    return this.network.takeSavedConnections();
  }

  async spawn(name: string, command: Command): Promise<SandboxProcess> {
    return (await this.containerNamed(name)).spawn(command);
  }

  async openService(name: string, service: Service): Promise<Duplex> {
    const { link, program } = await this.containerNamed(name);
    return openService(link, relayPath, service, program);
  }

  onOutput(listener: (output: Output) => void): void {
    this.tail.listen(listener);
  }

  freeze(): Promise<void> {
    return this.exclusively(() => this.parts.freezer.freeze());
  }

  thaw(): Promise<void> {
    return this.exclusively(async () => {
      await this.parts.freezer.thaw();
      for (const { link } of this.containers) link.run();
    });
  }

  checkpoint(directory: string, { saved = new Map(), unsaved = [] }: Spared = {}): Promise<void> {
    const { footprint, runsc, limits } = this.parts;
    return this.exclusively(async () => {
      await this.quiesceAndFreeze(idsOf([...saved.values(), ...unsaved]));
      await settle(saved.values());
      // The programs stand still, so their CPU limit would only slow the save.
      await footprint.cgroup?.limitCpu(undefined);
      try {
        await runsc.checkpoint(containerIdOf(this.id, 0), resolve(directory));
      } finally {
        await footprint.cgroup?.limitCpu(limits.cpuMillis);
      }
      await silenceDroppedWatches(directory);
      const containers = this.containers.map(({ plan }) => plan);
      await writeCheckpointRecord(directory, {
        containers,
        listeners: this.network.listeners,
        connections: saveConnections(saved),
        lastOutput: `${this.tail}`,
      });
    });
  }

  async cpuMillis(): Promise<number> {
    const { footprint, freezer } = this.parts;
    if (this.cpuSeenIsCurrent || !footprint.kernel) return this.cpuSeen;
    // A process that ends takes its share out of the sum.
    this.cpuSeen = Math.max(this.cpuSeen, descendantsCpuMillis(footprint.kernel));
    this.cpuSeenIsCurrent = freezer.isFrozen === true && this.inTurn.activeCount === 0;
    return this.cpuSeen;
  }

  async heldSpace(): Promise<HeldSpace> {
    const { kernel, directory } = this.parts.footprint;
    const logs = this.containers.map((_, index) => join(directory, String(index), 'log'));
    return kernel ? spaceHeldBy(kernel, logs) : { memoryBytes: 0, bytes: 0, files: 0 };
  }

  destroy(): Promise<void> {
    this.announceEnding = () => {};
    this.stop(sandboxGone('The sandbox was destroyed.'));
    this.removal ??= this.inTurn(() => this.parts.footprint.remove()).catch((error) => {
      this.removal = undefined;
      throw error;
    });
    return this.removal;
  }

  private async containerNamed(name: string): Promise<Container> {
    await this.reachable;
    const container = this.containers.find(({ plan }) => plan.name === name);
    if (container) return container;
    const message = `The sandbox has no container named ${JSON.stringify(name)}.`;
    throw new TorporError({ code: 'NOT_FOUND', reason: 'CONTAINER_NOT_FOUND', message });
  }

  private watch(programs: SandboxProcess[]): void {
    for (const [index, program] of programs.entries()) {
      const container = this.containers[index]?.plan.name ?? '';
      watchProgram(program, container, this.tail).then(
        (exitCode) => this.end({ cause: 'exited', container, exitCode }),
        (error) => this.die(error),
      );
    }
  }

  /** Tells a sandbox that hangs, which this ends, from one whose programs are merely busy. */
  private checkKernel(): Promise<void> {
    const { freezer } = this.parts;
    return this.exclusively(async () => {
      if (freezer.isFrozen) return;
      await freezer.freeze();
      await freezer.thaw();
    });
  }

  private async quiesceAndFreeze(connections: number[]): Promise<void> {
    const { freezer } = this.parts;
    const message = 'The stream was closed for a checkpoint.';
    const reason = new TorporError({ code: 'UNAVAILABLE', reason: 'STREAM_RESET', message });
    const spared = [...Object.values(this.network.listeners), ...connections];
    try {
      // The relays must run to close their sockets and empty their pipes.
      await freezer.thaw();
      await Promise.all(
        this.containers.map((each, index) => each.quiesce(index === 0 ? spared : [], reason)),
      );
    } catch (error) {
      // One call that hangs is enough.
      if (!hasReason(error, 'SANDBOX_RUNTIME_HUNG')) await freezer.freeze();
      throw error;
    }
    await freezer.freeze();
  }

  private exclusively(action: () => Promise<void>): Promise<void> {
    const { signal } = this.parts.lifetime;
    return this.inTurn(async () => {
      signal.throwIfAborted();
      this.cpuSeenIsCurrent = false;
      await action().catch(async (error) => {
        // Nobody can tell what state a call that hung has left it in.
        if (hasReason(error, 'SANDBOX_RUNTIME_HUNG')) await this.die(error);
        throw signal.aborted ? signal.reason : error;
      });
    });
  }

  private stop(reason: Error): void {
    clearInterval(this.memoryWatch);
    this.parts.lifetime.abort(reason);
    for (const { link } of this.containers) link.close(reason);
  }

  private async die(reason: Error): Promise<void> {
    if (this.parts.lifetime.signal.aborted) return;
    if (hasReason(reason, 'RELAY_VIOLATION')) this.tail.append(`\n${reason.message}\n`);
    this.stop(reason);
    // If this fails, destroy tries again and reports it.
    await this.parts.footprint.kill().catch(() => {});
    const hung = hasReason(reason, 'SANDBOX_RUNTIME_HUNG') || hasReason(reason, 'SANDBOX_UNRESPONSIVE');
    await this.end(hung ? { cause: 'runtime-hung', detail: messageOf(reason) } : { cause: 'sandbox-died' });
  }

  private async end(ending: Omit<Ending, 'lastOutput'>): Promise<void> {
    const outOfMemory = await this.parts.footprint.cgroup?.ranOutOfMemory();
    this.announceEnding({
      ...(outOfMemory ? { cause: 'out-of-memory', detail: describeMemoryLimit(this.parts.limits) } : ending),
      lastOutput: `${this.tail}`,
    });
  }
}
