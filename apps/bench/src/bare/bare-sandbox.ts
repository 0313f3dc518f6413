import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, constants, openSync, readFileSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { pause } from '#concurrency';
import { hasReason } from '#errors';
import { type ContainerSpec, RelayLink, RelayNetwork, spawnProcess } from '#sandbox';
import { type Answer, callActor } from '../http-call.js';
import { timed } from '../measure.js';

// The baseline: runsc's command line and the relay's protocol, with nothing of Torpor's driver.

const { O_NONBLOCK, O_RDONLY, O_RDWR, O_WRONLY } = constants;
const flags = [
  '--root=state',
  '--network=none',
  '--overlay2=root:memory',
  '--ignore-cgroups',
  '--net-disconnect-ok',
];
const port = 80;
const callLimitMs = 120_000;

export type BareSetup = {
  runsc: string;
  /** The bundle's config.json. */
  config: object;
  program: Pick<ContainerSpec, 'args' | 'env' | 'cwd' | 'user' | 'capabilities'>;
};

/** A ready bundle with its FIFOs, good for one `boot` or one `restore`. */
export class BareSandbox {
  private readonly id = randomBytes(8).toString('hex');
  private readonly link: RelayLink;
  private readonly network: RelayNetwork;
  private readonly ends: number[];
  private removal?: Promise<void>;

  constructor(
    private readonly directory: string,
    private readonly setup: BareSetup,
  ) {
    writeFileSync(join(directory, 'config.json'), JSON.stringify(setup.config));
    execFileSync('mkfifo', ['in', 'out'], { cwd: directory });
    const open = (name: string, mode: number): number => openSync(join(directory, name), mode | O_NONBLOCK);
    const [toRelay, fromRelay] = [open('in', O_RDWR), open('out', O_RDONLY)];
    this.ends = [open('in', O_RDONLY), open('out', O_WRONLY)];
    this.link = new RelayLink(
      new Socket({ fd: fromRelay, readable: true, writable: false }),
      new Socket({ fd: toRelay, readable: false, writable: true }),
    );
    this.network = new RelayNetwork(this.link, {});
  }

  /** Resolves once the program listens. */
  async boot(): Promise<void> {
    await this.launch('run');
    const { stdio, stderr } = await spawnProcess(this.link, this.setup.program);
    stdio.resume();
    stderr?.resume();
    for (const giveUpAt = performance.now() + callLimitMs; ; await pause(50)) {
      try {
        return void (await this.connect()).destroy();
      } catch (error) {
        if (!hasReason(error, 'PORT_CLOSED') || performance.now() > giveUpAt) throw error;
      }
    }
  }

  restore(image: string): Promise<void> {
    return this.launch('restore', `--image-path=${image}`);
  }

  /** A new connection to the program, through the relay. */
  connect(): Promise<Duplex> {
    return this.network.connect(port);
  }

  /** A request on a connection of its own, whose dial is on the clock. */
  async call(path: string): Promise<Answer> {
    const [dialMs, connection] = await timed(() => this.connect());
    const { firstByteMs, value } = await callActor({
      path,
      createConnection: () => connection as Socket,
    }).finally(() => connection.destroy());
    return { firstByteMs: dialMs + firstByteMs, value };
  }

  /** Into an empty directory. The sandbox goes on afterwards. */
  async checkpoint(image: string): Promise<void> {
    await this.link.hold();
    await this.runsc(['checkpoint', '--compression=none', '--leave-running', `--image-path=${image}`]);
    this.link.run();
  }

  /** Safe to repeat. */
  destroy(): Promise<void> {
    this.link.close(new Error('The bare sandbox was destroyed.'));
    this.closeEnds();
    this.removal ??= this.runsc(['delete', '--force']);
    return this.removal;
  }

  private async launch(...verb: string[]): Promise<void> {
    await this.runsc([...verb, '--detach'], this.ends).finally(() => this.closeEnds());
    await this.link.hold();
    this.link.run();
  }

  private closeEnds(): void {
    for (const end of this.ends.splice(0)) closeSync(end);
  }

  private async runsc(args: string[], pipes: (number | 'ignore')[] = ['ignore', 'ignore']): Promise<void> {
    const logFile = join(this.directory, 'log');
    const log = openSync(logFile, 'a');
    const child = spawn(this.setup.runsc, [...flags, ...args, this.id], {
      cwd: this.directory,
      stdio: [...pipes, log],
      timeout: callLimitMs,
    });
    closeSync(log);
    const [code] = await once(child, 'exit');
    if (code !== 0) throw new Error(`runsc ${args[0]} failed: ${readFileSync(logFile, 'utf8')}`);
  }
}
