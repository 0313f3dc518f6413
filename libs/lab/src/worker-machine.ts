import type { Startable } from '#servers';
import { bridge, type Grounds } from './grounds.js';
import { type Argv, holdOpen, Namespaces, ownProcesses } from './namespaces.js';
import { ProcessMember, type Surroundings } from './process-member.js';
import type { Cut, WorkerMember } from './types.js';

export type MachinePlan = {
  directory: string;
  address: string;
  /** The ports of NATS and the store. */
  controlPorts: number[];
};

/** A worker with a network of its own, which lasts, and a process namespace, which a power cut would end. */
export class WorkerMachine extends ProcessMember implements WorkerMember {
  readonly directory: string;
  readonly cgroups: string[];
  cutFrom: Cut | undefined;

  private readonly intoCgroups: string[];
  private network!: Namespaces;
  private processes?: Namespaces;

  constructor(
    program: Startable,
    surroundings: Surroundings,
    private readonly grounds: Grounds,
    private readonly plan: MachinePlan,
  ) {
    super('worker', program, surroundings);
    this.directory = plan.directory;
    ({ cgroups: this.cgroups, wrapper: this.intoCgroups } = grounds.makeCgroups(this.name));
  }

  async plugIn(): Promise<void> {
    const { hub } = this.grounds;
    this.network = await Namespaces.open([...hub.enter, 'unshare', '--net', ...holdOpen]);
    const peer = ['peer', 'name', 'eth0', 'netns', String(this.network.pid)];
    await hub.configure(
      'ip',
      'link',
      'add',
      'name',
      this.name,
      'master',
      bridge,
      'up',
      'type',
      'veth',
      ...peer,
    );
    await this.network.configure('ip', 'address', 'add', `${this.plan.address}/24`, 'dev', 'eth0');
    for (const link of ['lo', 'eth0']) await this.network.configure('ip', 'link', 'set', link, 'up');
  }

  async killWithSandboxes(): Promise<void> {
    await this.processes?.close();
    this.processes = undefined;
    await this.kill();
  }

  async cutOff(from: Cut): Promise<void> {
    const ports = `{ ${this.plan.controlPorts.join(', ')} }`;
    const [incoming, outgoing] = from === 'control' ? [`tcp sport ${ports}`, `tcp dport ${ports}`] : ['', ''];
    // At the far end of its cable, or the worker's own kernel would tell it that sending failed.
    await this.setRules(`
      chain from { type filter hook input priority 0; iifname "${this.name}" meta protocol ip ${outgoing} drop; };
      chain to { type filter hook output priority 0; oifname "${this.name}" meta protocol ip ${incoming} drop; };`);
    this.cutFrom = from;
  }

  async reconnect(): Promise<void> {
    if (this.cutFrom) await this.setRules('');
    this.cutFrom = undefined;
  }

  protected override async enter(): Promise<Argv> {
    this.processes ??= await Namespaces.open([
      ...this.network.enter,
      'unshare',
      ...ownProcesses,
      ...holdOpen,
    ]);
    return [...this.intoCgroups, ...this.processes.enterAsCaller] as Argv;
  }

  /** Replaces them in one transaction. */
  private setRules(chains: string): Promise<void> {
    const table = `table bridge ${this.name}`;
    return this.grounds.hub.configure('nft', `add ${table}; delete ${table}; ${table} { ${chains} }`);
  }
}
