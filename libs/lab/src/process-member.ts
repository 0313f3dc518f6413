import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { endsWithin } from '#concurrency';
import { ManagedProcess, type Startable } from '#servers';
import { type Argv, labFailure, type Namespaces } from './namespaces.js';
import { childrenOf, signal } from './processes.js';
import type { Member, MemberKind } from './types.js';

export type Surroundings = { hub: Namespaces; logDirectory: string; stopping: AbortSignal };

type Run = { process: ManagedProcess; stopSignal: NodeJS.Signals };

/** A worker suspends its actors first. */
const stopLimitMs = 150_000;

/** A member that runs beside the servers and services, unless a subclass enters other namespaces. */
export class ProcessMember implements Member {
  readonly name: string;
  readonly logFile: string;

  private run?: Run;
  private starting?: Promise<void>;
  private frozen: number[] = [];

  constructor(
    readonly kind: MemberKind,
    private readonly program: Startable,
    private readonly surroundings: Surroundings,
  ) {
    this.name = program.name;
    this.logFile = join(surroundings.logDirectory, `${program.name}.log`);
    appendFileSync(this.logFile, '', { mode: 0o600 });
  }

  get state(): Member['state'] {
    if (!this.run?.process.pid) return 'down';
    return this.frozen.length > 0 ? 'frozen' : 'running';
  }

  async start(): Promise<void> {
    if (this.state === 'down') {
      this.starting ??= this.launch().finally(() => {
        this.starting = undefined;
      });
    }
    await this.starting;
  }

  async kill(): Promise<void> {
    await this.end('SIGKILL');
  }

  async stop(): Promise<void> {
    await this.thaw();
    if (this.run && !(await endsWithin(this.end(this.run.stopSignal), stopLimitMs))) {
      await this.kill();
      throw labFailure(`${this.name} did not stop within ${stopLimitMs / 1000} s, and was killed.`);
    }
  }

  async freeze(): Promise<void> {
    if (this.state === 'running') this.frozen = this.signalAll('SIGSTOP');
  }

  async thaw(): Promise<void> {
    const frozen = this.state === 'frozen' ? this.frozen : [];
    for (const pid of frozen) signal(pid, 'SIGCONT');
    this.frozen = [];
  }

  /** The start of its command line. */
  protected async enter(): Promise<Argv> {
    return this.surroundings.hub.enterAsCaller;
  }

  private async launch(): Promise<void> {
    const command = await this.program.prepare();
    const argv: Argv = [...(await this.enter()), ...command.argv];
    this.surroundings.stopping.throwIfAborted();
    const process = new ManagedProcess(this.name, { ...command, argv }, (line) => this.record(line));
    this.run = { process, stopSignal: command.stopSignal };
    this.frozen = [];
    await process.untilReady();
    await this.program.afterReady?.();
  }

  private record(line: string): void {
    // The file may be gone with the lab.
    if (!this.surroundings.stopping.aborted) appendFileSync(this.logFile, `${line}\n`);
  }

  private async end(name: NodeJS.Signals): Promise<void> {
    const ended = this.run?.process.ended ?? Promise.resolve();
    // Just after a start, the process that enters the namespaces has not forked yet.
    while (this.state !== 'down' && this.signalAll(name).length === 0) await endsWithin(ended, 10);
    await ended;
    await this.starting?.catch(() => {});
  }

  private signalAll(name: NodeJS.Signals): number[] {
    const outside = this.run?.process.pid;
    const [main] = outside ? childrenOf(outside) : [];
    if (!main) return [];
    // PostgreSQL answers from a process for each connection. Stopped, the main one starts no more of them.
    const reachesChildren = this.kind === 'postgres' && (name === 'SIGSTOP' || name === 'SIGKILL');
    if (reachesChildren) signal(main, 'SIGSTOP');
    const pids = [...(reachesChildren ? childrenOf(main) : []), main];
    for (const pid of pids) signal(pid, name);
    return pids;
  }
}
