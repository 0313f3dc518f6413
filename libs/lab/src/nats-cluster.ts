import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'nats';
import { pause } from '#concurrency';
import { messageOf } from '#errors';
import { newSecret, type Startable, untilClusterHasFormed, workerUserEntry } from '#servers';
import { type Program, packageRoot } from '#toolchain';
import type { Grounds } from './grounds.js';
import { labFailure } from './namespaces.js';
import type { Member } from './types.js';

const user = 'torpor';
const eventStream = 'TORPOR_EVENTS';
const electionLimitMs = 60_000;
const questionLimitMs = 2000;

const newPassword = (): string => `p${newSecret()}`;

/** Three NATS servers, from the configuration that users are given. */
export class NatsCluster {
  readonly password: string = newPassword();
  private readonly routePassword = newPassword();

  private constructor(
    private readonly directory: string,
    readonly ports: number[],
    private readonly routePorts: number[],
  ) {}

  static async plan(grounds: Grounds): Promise<NatsCluster> {
    cpSync(join(packageRoot(), 'infra'), join(grounds.directory, 'infra'), { recursive: true });
    const cluster = new NatsCluster(grounds.directory, [], []);
    while (cluster.ports.length < 3) {
      cluster.ports.push(await grounds.publicPort());
      cluster.routePorts.push(await grounds.privatePort());
    }
    return cluster;
  }

  urls(host: string, password?: string): string {
    return this.ports
      .map((port) => `nats://${user}${password ? `:${password}` : ''}@${host}:${port}`)
      .join(',');
  }

  /** Before the servers start. Gives what the worker joins with. */
  admit(worker: string, host: string): { urls: string; password: string } {
    const file = join(this.directory, 'infra/nats-users.conf');
    const password = newSecret();
    const users = readFileSync(file, 'utf8');
    writeFileSync(file, users.replace(/^users: \[$/m, `$&\n${workerUserEntry(worker, password)}`));
    return { urls: this.ports.map((port) => `nats://${host}:${port}`).join(','), password };
  }

  servers(program: Program): Startable[] {
    const configuration = join(this.directory, 'infra/nats-cluster.conf');
    const routes = this.routePorts.map((port) => `nats://route:${this.routePassword}@127.0.0.1:${port}`);
    return this.ports.map((port, index) => {
      const name = `nats-${index}`;
      const env = {
        PATH: process.env.PATH,
        ...program.env,
        NATS_NAME: name,
        NATS_LISTEN: `0.0.0.0:${port}`,
        NATS_CLUSTER_LISTEN: `127.0.0.1:${this.routePorts[index]}`,
        NATS_PASSWORD: this.password,
        NATS_ROUTE_PASSWORD: this.routePassword,
        NATS_ROUTES: `[${routes.join(', ')}]`,
      };
      return {
        name,
        prepare: async () => ({
          argv: [program.path, '--config', configuration, '--store_dir', join(this.directory, name)],
          env,
          readyLine: /Server is ready/,
          stopSignal: 'SIGTERM',
        }),
      };
    });
  }

  untilFormed(members: Member[]): Promise<void> {
    const servers = this.ports.map((port) => `127.0.0.1:${port}`);
    return untilClusterHasFormed({ servers, user, pass: this.password }, async () => {
      await Promise.all(members.map((member) => member.kill()));
      await Promise.all(members.map((member) => member.start()));
    });
  }

  /** `members` are those of `servers`, in their order. */
  async leaderAmong(members: Member[]): Promise<Member> {
    let cause = 'the one named is not running';
    for (
      const giveUpAt = performance.now() + electionLimitMs;
      performance.now() < giveUpAt;
      await pause(200)
    ) {
      try {
        const name = await this.askForLeader(
          this.ports.filter((_, index) => members[index]?.state === 'running'),
        );
        const leader = members.find((member) => member.name === name && member.state === 'running');
        if (leader) return leader;
      } catch (error) {
        cause = messageOf(error);
      }
    }
    throw labFailure(`The event stream has had no leader for ${electionLimitMs / 1000} s: ${cause}.`);
  }

  private async askForLeader(ports: number[]): Promise<string | undefined> {
    // Given no server, the client would try the machine's own port 4222.
    if (ports.length === 0) throw new Error('no NATS server is running');
    const servers = ports.map((port) => `127.0.0.1:${port}`);
    const options = { user, pass: this.password, reconnect: false, timeout: questionLimitMs };
    const connection = await connect({ servers, ...options });
    try {
      const manager = await connection.jetstreamManager({ checkAPI: false, timeout: questionLimitMs });
      return (await manager.streams.info(eventStream)).cluster?.leader;
    } finally {
      await connection.close();
    }
  }
}
