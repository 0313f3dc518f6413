import type { Socket } from 'node:net';
import type { OnApplicationShutdown } from '@nestjs/common';
import { connect, DebugEvents, ErrorCode, Events, type NatsConnection } from 'nats';
import { endsWithin } from '#concurrency';
import { isSystemError, messageOf, TorporError } from '#errors';
import { type Dependency, readVariables } from '#service-host';
import { loggerFor } from '#telemetry';
import { natsTls } from '#tls';
import { gatherWrites } from './gather-writes.js';

export type NatsOptions = {
  /** For URLs that name a user and no password. */
  password?: string;
  replicas?: number;
  /** For tls:// URLs. Default: TORPOR_CA_FILE. */
  caFile?: string;
};

const flushTimeoutMs = 1000;
const log = loggerFor('messaging');

/** A frozen or unreachable server closes no connection. It is left after 4 to 5 s, and a dial to it ends after 4 s. */
const vigilance = { pingInterval: 1000, maxPingOut: 4, timeout: 4000 };
const persistence = { maxReconnectAttempts: -1, reconnectTimeWait: 250, ignoreAuthErrorAbort: true };

function cannotConnect(hosts: string[], cause: unknown): TorporError {
  const place = `NATS at ${hosts.join(', ')}`;
  if (isSystemError(cause, ErrorCode.AuthorizationViolation)) {
    const message = `${place} refuses the user or password. Check the URL and TORPOR_NATS_PASSWORD.`;
    return new TorporError({ code: 'UNAUTHENTICATED', reason: 'NATS_REFUSED', message, cause });
  }
  const advice = /certificate/i.test(messageOf(cause))
    ? "Use a tls:// URL with a name that the server's certificate has, and name its CA in TORPOR_CA_FILE"
    : 'Check the URL and the server';
  const why = isSystemError(cause, ErrorCode.ServerOptionNotAvailable)
    ? 'it offers no TLS'
    : messageOf(cause);
  const message = `Cannot connect to ${place}: ${why}. ${advice}.`;
  return new TorporError({ code: 'UNAVAILABLE', reason: 'NATS_UNREACHABLE', message, cause });
}

/** What no wait would mend. */
function unfitness({ info }: NatsConnection, replicas: number): string | undefined {
  if (!info?.jetstream) return 'has JetStream off. Configure it as infra/nats.conf does';
  if (replicas > 1 && !info.cluster)
    return `is in no cluster, so it cannot keep ${replicas} replicas. Unset TORPOR_NATS_REPLICAS`;
  return undefined;
}

/** Before it leaves a silent server, the client waits to send what it has queued: for ever, if the socket is full. */
function breakSocket(connection: NatsConnection): void {
  (connection as { protocol?: { transport?: { socket?: Socket } } }).protocol?.transport?.socket?.destroy();
}

/** A service's connection to NATS. It reconnects, to any of its servers, for as long as the service runs. */
export class Nats implements Dependency, OnApplicationShutdown {
  readonly dependencyName = 'nats';

  /** When the present unbroken connection began, on the monotonic clock; undefined while there is none. */
  connectedSince: number | undefined = performance.now();

  private constructor(
    readonly connection: NatsConnection,
    /** How many servers keep each stream and bucket that is made through this connection. */
    readonly replicas: number,
  ) {
    gatherWrites(connection);
    void this.watchStatus();
  }

  static fromEnvironment(): Promise<Nats> {
    const given = readVariables('TORPOR_NATS_URL', 'TORPOR_NATS_PASSWORD', 'TORPOR_NATS_REPLICAS');
    return Nats.connect(given.TORPOR_NATS_URL, {
      password: given.TORPOR_NATS_PASSWORD,
      replicas: given.TORPOR_NATS_REPLICAS,
    });
  }

  /** Takes `nats://[user[:password]@]host[:port]`, or several with commas between. The first one's credentials serve for all. */
  static async connect(urls: string, { password, replicas = 1, caFile }: NatsOptions = {}): Promise<Nats> {
    const servers = urls.split(',').map((url) => new URL(url));
    const user = decodeURIComponent(servers[0]?.username ?? '');
    const pass = decodeURIComponent(servers[0]?.password ?? '') || password;
    const hosts = servers.map(({ host }) => host);
    const connection = await connect({
      servers: hosts,
      ...(pass ? { user, pass } : { token: user || undefined }),
      tls: natsTls(servers, caFile),
      ...vigilance,
      ...persistence,
      noAsyncTraces: true,
    }).catch((cause: unknown) => {
      throw cannotConnect(hosts, cause);
    });
    const fault = unfitness(connection, replicas);
    if (!fault) return new Nats(connection, replicas);
    const message = `NATS at ${connection.getServer()} ${fault}.`;
    await connection.close();
    throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'NATS_UNFIT', message });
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
    for await (const { type, data } of this.connection.status()) {
      if (type === DebugEvents.StaleConnection) {
        breakSocket(this.connection);
      } else if (type === Events.Disconnect) {
        this.connectedSince = undefined;
        log.info(`Lost the connection to NATS at ${data}`);
      } else if (type === Events.Reconnect) {
        this.connectedSince = performance.now();
        log.info(`Connected to NATS at ${data}`);
      }
    }
  }
}
