import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type ConnectionOptions, connect } from 'nats';
import { pause } from '#concurrency';
import { messageOf } from '#errors';
import { newSecret, type Startable, untilClusterHasFormed, workerUserEntry } from '#servers';
import { natsTls } from '#tls';
import { type Program, packageRoot } from '#toolchain';
import type { Grounds } from './grounds.js';
import { labFailure } from './namespaces.js';
import type { Member, NatsTls } from './types.js';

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
    private readonly tls: NatsTls | undefined,
  ) {}

  static async plan(grounds: Grounds, tls?: NatsTls): Promise<NatsCluster> {
    cpSync(join(packageRoot(), 'infra'), join(grounds.directory, 'infra'), { recursive: true });
    const cluster = new NatsCluster(grounds.directory, [], [], tls);
    while (cluster.ports.length < 3) {
      cluster.ports.push(await grounds.publicPort());
      cluster.routePorts.push(await grounds.privatePort());
    }
    return cluster;
  }

  urls(host: string, password?: string): string {
    return this.urlsAt(`${user}${password ? `:${password}` : ''}@${host}`);
  }

  private urlsAt(place: string): string {
    return this.ports.map((port) => `${this.tls ? 'tls' : 'nats'}://${place}:${port}`).join(',');
  }

  private loginAt(ports: number[]): ConnectionOptions {
    return {
      servers: ports.map((port) => `127.0.0.1:${port}`),
      user,
      pass: this.password,
      tls: this.tls && natsTls([new URL('tls://127.0.0.1')], this.tls.caFile),
    };
  }

  /** Before the servers start. Gives what the worker joins with. */
  admit(worker: string, host: string): { urls: string; password: string } {
    const file = join(this.directory, 'infra/nats-users.conf');
    const password = newSecret();
    const users = readFileSync(file, 'utf8');
    writeFileSync(file, users.replace(/^users: \[$/m, `$&\n${workerUserEntry(worker, password)}`));
    return { urls: this.urlsAt(host), password };
  }

  servers(program: Program): Startable[] {
    const configuration = join(this.directory, `infra/nats-cluster${this.tls ? '-tls' : ''}.conf`);
    const routes = this.routePorts.map((port) => `nats://route:${this.routePassword}@127.0.0.1:${port}`);
    return this.ports.map((port, index) => {
      const name = `nats-${index}`;
      const store = join(this.directory, name);
      const env = {
        PATH: process.env.PATH,
        ...program.env,
        NATS_NAME: name,
        NATS_STORE_DIR: JSON.stringify(store),
        NATS_LISTEN: `0.0.0.0:${port}`,
        NATS_CLUSTER_LISTEN: `127.0.0.1:${this.routePorts[index]}`,
        NATS_PASSWORD: this.password,
        NATS_ROUTE_PASSWORD: this.routePassword,
        NATS_ROUTES: `[${routes.join(', ')}]`,
        NATS_TLS_CERT: this.tls?.certFile,
        NATS_TLS_KEY: this.tls?.keyFile,
        NATS_TLS_CA: this.tls?.caFile,
      };
      return {
        name,
        prepare: async () => ({
          argv: [program.path, '--config', configuration, ...(this.tls ? [] : ['--store_dir', store])],
          env,
          readyLine: /Server is ready/,
          stopSignal: 'SIGTERM',
        }),
      };
    });
  }

  untilFormed(members: Member[]): Promise<void> {
    return untilClusterHasFormed(this.loginAt(this.ports), async () => {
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
    const connection = await connect({ ...this.loginAt(ports), reconnect: false, timeout: questionLimitMs });
    try {
      const manager = await connection.jetstreamManager({ checkAPI: false, timeout: questionLimitMs });
      return (await manager.streams.info(eventStream)).cluster?.leader;
    } finally {
      await connection.close();
    }
  }
}
