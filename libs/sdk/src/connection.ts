import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { isSystemError, messageOf, TorporError } from '#errors';

/** What a running `torpor up` says about itself in its data directory. */
export type Connection = {
  /** host:port */
  grpc: string;
  http: string;
  ingress: string;
  /** Present under --tls: the authorities that vouch for every address here. */
  caFile?: string;
  /** The root token. */
  token: string;
  nats: string;
  /** NATS, as a user that can only read events. Absent under --nats-url. */
  natsSubscriber?: string;
  postgres: string;
  redis: string;
  /** The path of the runsc program. */
  runsc: string;
  /** The URL of each process's /healthz, /readyz and /metrics, by its name, such as "services" or "worker-0". */
  operations: Record<string, string>;
  /** Process ids by component, such as "worker" or "nats". */
  pids: Record<string, number[]>;
};

/** A uid with neither HOME nor a passwd entry gets "/", as in a container. It can still name a directory or a server. */
function home(): string {
  try {
    return homedir();
  } catch {
    return '/';
  }
}

export function defaultDataDirectory(): string {
  const { TORPOR_DATA, XDG_DATA_HOME = '' } = process.env;
  if (TORPOR_DATA) return resolve(TORPOR_DATA);
  // The XDG specification says to ignore a relative path.
  return join(isAbsolute(XDG_DATA_HOME) ? XDG_DATA_HOME : join(home(), '.local', 'share'), 'torpor');
}

export const grpcEndpointOf = ({ grpc, caFile }: Connection): string => (caFile ? `grpcs://${grpc}` : grpc);

export const connectionFile = (data: string): string => join(data, 'connection.json');

/** Undefined unless a Torpor is ready in that directory, or was killed there. */
export function readConnection(data: string = defaultDataDirectory()): Connection | undefined {
  const file = connectionFile(data);
  try {
    const connection = JSON.parse(readFileSync(file, 'utf8'));
    for (const key of ['grpc', 'http', 'token']) {
      if (typeof connection?.[key] !== 'string') throw new Error(`it has no "${key}"`);
    }
    return connection;
  } catch (cause) {
    if (isSystemError(cause, 'ENOENT', 'ENOTDIR')) return undefined;
    // A syntax error quotes the file, which holds passwords.
    const why = cause instanceof SyntaxError ? 'it is not JSON' : messageOf(cause);
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'CONNECTION_FILE_UNREADABLE',
      message: `Cannot read ${file}: ${why}. Restart "torpor up" as this user, or set TORPOR_ENDPOINT and TORPOR_TOKEN.`,
    });
  }
}
