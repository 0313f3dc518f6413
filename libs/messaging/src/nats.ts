import type { OnApplicationShutdown } from '@nestjs/common';
import { connect, Events, type NatsConnection } from 'nats';
import { endsWithin } from '#concurrency';
import { messageOf, TorporError } from '#errors';
import type { Dependency } from '#service-host';

const flushTimeoutMs = 1000;

/** A service's connection to NATS. It reconnects for as long as the service runs. */
export class Nats implements Dependency, OnApplicationShutdown {
  readonly dependencyName = 'nats';

  /** When the present unbroken connection began, on the monotonic clock; undefined while there is none. */
  connectedSince: number | undefined = performance.now();

  private constructor(
    readonly connection: NatsConnection,
    /** How many servers keep each stream and bucket that is made through this connection. */
    readonly replicas: number,
  ) {
    void this.watchStatus();
  }

  /** Takes `nats://[user:password@]host:port`, or several of them with commas between. */
  static async connect(urls: string, { replicas = 1, password = '' } = {}): Promise<Nats> {
    const servers = urls.split(',').map((url) => new URL(url));
    const user = decodeURIComponent(servers[0]?.username ?? '');
    const pass = decodeURIComponent(servers[0]?.password ?? '') || password;
    const hosts = servers.map(({ host }) => host);
    try {
      return new Nats(
        await connect({
          servers: hosts,
          ...(pass ? { user, pass } : { token: user || undefined }),
          tls: servers[0]?.protocol === 'tls:' ? {} : undefined,
          maxReconnectAttempts: -1,
          reconnectTimeWait: 250,
          pingInterval: 5000,
          noAsyncTraces: true,
        }),
        replicas,
      );
    } catch (cause) {
      throw new TorporError({
        code: 'UNAVAILABLE',
        reason: 'NATS_UNREACHABLE',
        message: `Cannot connect to NATS at ${hosts.join(', ')}: ${messageOf(cause)}. Check the URL and the server.`,
        cause,
      });
    }
  }

  async checkHealth(): Promise<void> {
    if (this.connectedSince === undefined) throw new Error('the connection is lost, and reconnecting fails');
    await this.connection.flush();
  }

  async onApplicationShutdown(): Promise<void> {
    await endsWithin(
      this.connection.flush().catch(() => {}),
      flushTimeoutMs,
    );
    await this.connection.close();
  }

  private async watchStatus(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type === Events.Disconnect) this.connectedSince = undefined;
      if (type === Events.Reconnect) this.connectedSince = performance.now();
    }
  }
}
