import { resolve } from 'node:path';
import type { Duplex } from 'node:stream';
import pLimit from 'p-limit';
import { hasReason, TorporError } from '#errors';
import type {
  Command,
  ConnectionHandler,
  DatagramHandler,
  Ending,
  Endpoint,
  Limits,
  Sandbox,
  SandboxProcess,
} from '../driver.js';
import type { OutputTail } from '../output-tail.js';
import { sandboxGone } from '../relay/link.js';
import type { RelayNetwork } from '../relay/network.js';
import { writeCheckpointRecord } from './checkpoint-record.js';
import { type Container, watchProgram } from './container.js';
import type { Footprint } from './footprint.js';
import type { Freezer } from './freezer.js';
import { descendantsCpuMillis } from './host-processes.js';

/** The kernel may kill just one of gVisor's processes, after which the rest hang without a sign. */
const memoryCheckMs = 250;

export type SandboxParts = {
  footprint: Footprint;
  containers: { container: Container; program: SandboxProcess }[];
  network: RelayNetwork;
  freezer: Freezer;
  tail: OutputTail;
  limits: Limits;
  save(directory: string): Promise<void>;
  /** Aborting it ends every call to runsc. */
  lifetime: AbortController;
};

export class GvisorSandbox implements Sandbox {
  readonly ended: Promise<Ending>;
  private announceEnding!: (ending: Ending) => void;
  private readonly containers: Container[];
  private readonly inTurn = pLimit(1);
  private readonly memoryWatch?: NodeJS.Timeout;
  private removal?: Promise<void>;
  private cpuSeen = 0;

  constructor(private readonly parts: SandboxParts) {
    this.ended = new Promise((announce) => {
      this.announceEnding = announce;
    });
    this.containers = parts.containers.map(({ container }) => container);
    for (const { container, program } of parts.containers) {
      watchProgram(program, parts.tail).then(
        (exitCode) => this.end({ cause: 'exited', container: container.plan.name, exitCode }),
        (error) => this.die(error),
      );
      void container.link.closed.then((reason) => this.die(reason));
    }
    const { cgroup } = parts.footprint;
    if (cgroup && parts.limits.memoryBytes)
      this.memoryWatch = setInterval(async () => {
        if (await cgroup.ranOutOfMemory()) await this.die(sandboxGone('The sandbox ran out of memory.'));
      }, memoryCheckMs).unref();
  }

  connect(port: number): Promise<Duplex> {
    return this.parts.network.connect(port);
  }

  listen(endpoint: Endpoint, handle: ConnectionHandler): Promise<void> {
    return this.parts.network.listen(endpoint, handle);
  }

  listenForDatagrams(endpoint: Endpoint, handle: DatagramHandler): Promise<void> {
    return this.parts.network.listenForDatagrams(endpoint, handle);
  }

  async spawn(name: string, command: Command): Promise<SandboxProcess> {
    const container = this.containers.find(({ plan }) => plan.name === name);
    if (container) return container.spawn(command);
    const message = `The sandbox has no container named ${JSON.stringify(name)}.`;
    throw new TorporError({ code: 'NOT_FOUND', reason: 'CONTAINER_NOT_FOUND', message });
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

  checkpoint(directory: string): Promise<void> {
    const { footprint, network, tail, limits, save } = this.parts;
    return this.exclusively(async () => {
      await this.quiesceAndFreeze();
      // The programs stand still, so their CPU limit would only slow the save.
      await footprint.cgroup?.limitCpu(undefined);
      try {
        await save(resolve(directory));
      } finally {
        await footprint.cgroup?.limitCpu(limits.cpuMillis);
      }
      const containers = this.containers.map(({ plan }) => plan);
      await writeCheckpointRecord(directory, {
        containers,
        listeners: network.listeners,
        lastOutput: `${tail}`,
      });
    });
  }

  async cpuMillis(): Promise<number> {
    const { kernel } = this.parts.footprint;
    // A process that ends takes its share out of the sum.
    this.cpuSeen = Math.max(this.cpuSeen, kernel ? descendantsCpuMillis(kernel) : 0);
    return this.cpuSeen;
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

  private async quiesceAndFreeze(): Promise<void> {
    const { freezer, network } = this.parts;
    const message = 'The stream was closed for a checkpoint.';
    const reason = new TorporError({ code: 'UNAVAILABLE', reason: 'STREAM_RESET', message });
    const listeners = Object.values(network.listeners);
    try {
      // The relays must run to close their sockets and empty their pipes.
      await freezer.thaw();
      await Promise.all(
        this.containers.map((each, index) => each.quiesce(index === 0 ? listeners : [], reason)),
      );
    } finally {
      await freezer.freeze();
    }
  }

  private exclusively(action: () => Promise<void>): Promise<void> {
    const { signal } = this.parts.lifetime;
    return this.inTurn(async () => {
      signal.throwIfAborted();
      await action().catch((error) => {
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
    if (hasReason(reason, 'RELAY_VIOLATION')) this.parts.tail.append(`\n${reason.message}\n`);
    this.stop(reason);
    // If this fails, destroy tries again and reports it.
    await this.parts.footprint.kill().catch(() => {});
    await this.end({ cause: 'sandbox-died' });
  }

  private async end(ending: Omit<Ending, 'lastOutput'>): Promise<void> {
    const outOfMemory = await this.parts.footprint.cgroup?.ranOutOfMemory();
    this.announceEnding({
      ...(outOfMemory ? { cause: 'out-of-memory' } : ending),
      lastOutput: `${this.parts.tail}`,
    });
  }
}
