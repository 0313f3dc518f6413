import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from '#servers';
import { run } from '#toolchain';
import { Grounds, hubAddress } from './grounds.js';
import { type Argv, toolEnvironment } from './namespaces.js';
import { WorkerMachine } from './worker-machine.js';

export type ContainerPlan = {
  /** Up to 15 characters. */
  name: string;
  /** Under which the others find it. By default its name. */
  host?: string;
  /** Paths of the container, and what stands in for each in its command and environment. */
  paths?: Record<string, string>;
  command(address: string): Promise<Pick<Command, 'argv' | 'env' | 'cwd'>>;
};

function withPaths(text: string, paths: Record<string, string> = {}): string {
  return text.replace(/(?<![\w/:.])\/[\w./-]+/g, (path) => {
    const top = Object.keys(paths).find((candidate) => `${path}/`.startsWith(`${candidate}/`));
    return top ? `${paths[top]}${path.slice(top.length)}` : path;
  });
}

/** A plain process in the place of a container. It has a network of its own, and the machine's files. */
export class Container extends WorkerMachine {
  private env: NodeJS.ProcessEnv = {};

  constructor(
    { name, paths, command }: ContainerPlan,
    private readonly site: Grounds,
    private readonly address: string,
    stopping: AbortSignal,
  ) {
    const prepare = async (): Promise<Command> => {
      const { argv, env, cwd } = await command(address);
      const entries = Object.entries(env).map(([key, value]) => [key, value && withPaths(value, paths)]);
      this.env = { ...toolEnvironment(), ...Object.fromEntries(entries) };
      // Like a container, it counts as started at once. Its health check tells the rest.
      const announced: Argv = ['sh', '-c', 'echo started; exec "$@"', 'sh'];
      announced.push(...argv.map((word) => withPaths(word, paths)));
      return { argv: announced, env: this.env, cwd, readyLine: /^started$/, stopSignal: 'SIGTERM' };
    };
    const { hub, directory } = site;
    super({ name, prepare }, { hub, logDirectory: directory, stopping }, site, {
      directory,
      address,
      controlPorts: [],
    });
  }

  /** Runs a command beside its process, and gives the output. */
  async exec(argv: string[]): Promise<string> {
    const [program, ...args] = await this.enter();
    return run(program, [...args, ...argv], { env: this.env, timeout: 60_000 }, argv[0]);
  }

  /** Gives a port on the caller's loopback that leads to this one, from another address. */
  publish(port: number): Promise<number> {
    return this.site.publicPort({ host: this.address, port });
  }
}

/** One network, on which containers find each other by name. */
export class ContainerSite {
  private readonly stopping = new AbortController();
  private count = 0;

  private constructor(private readonly grounds: Grounds) {}

  static async open(): Promise<ContainerSite> {
    const site = new ContainerSite(await Grounds.open());
    try {
      await site.grounds.buildNetwork();
      writeFileSync(site.hostsFile, '127.0.0.1 localhost\n');
      const [program, ...args] = site.grounds.hub.enter;
      const mount = ['mount', '--no-mtab', '--bind', site.hostsFile, '/etc/hosts'];
      await run(program, [...args, ...mount], { env: toolEnvironment() }, 'mount');
      return site;
    } catch (error) {
      await site.close();
      throw error;
    }
  }

  get hasCgroups(): boolean {
    return this.grounds.hasCgroups;
  }

  /** A directory that lasts until `close`. */
  volume(name: string): string {
    const directory = join(this.grounds.directory, 'volumes', name);
    mkdirSync(directory, { recursive: true });
    return directory;
  }

  /** Gives it an address, and does not start it. */
  async add(plan: ContainerPlan): Promise<Container> {
    const address = hubAddress.replace(/\d+$/, String(10 + this.count++));
    const container = new Container(plan, this.grounds, address, this.stopping.signal);
    await container.plugIn();
    appendFileSync(this.hostsFile, `${address} ${plan.host ?? plan.name}\n`);
    return container;
  }

  close(): Promise<void> {
    this.stopping.abort();
    return this.grounds.close();
  }

  private get hostsFile(): string {
    return join(this.grounds.directory, 'hosts');
  }
}
