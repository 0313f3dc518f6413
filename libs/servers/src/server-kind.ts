import type { Program } from '#toolchain';
import type { Startable } from './managed-process.js';

export type ServerTls = { cert: string; key: string; caFile: string };

export type ServerPlace = {
  program: Program;
  directory: string;
  port: number;
  /** With this it takes no connection without TLS. */
  tls?: ServerTls;
  /** For NATS: the workers that may join, with their passwords. */
  workerPasswords?: Record<string, string>;
  /** For NATS: that of the local subscriber. */
  subscriberPassword?: string;
};

/** A server on loopback with a password. Its URL holds the credentials and stays the same across restarts. */
export type PrivateServer = Startable & { url: string };

export type ServerKind = {
  schemes: string[];
  create(place: ServerPlace): PrivateServer;
  /** Connects to a server that someone else runs, makes sure that Torpor can use it, and gives its version. */
  inspect(url: URL): Promise<string>;
};

export const connectTimeoutMs = 10_000;

/** The kernel sends the signal when the parent dies, even by SIGKILL. */
export const dyingWithParent = (signal: 'TERM' | 'QUIT' | 'KILL'): [string, ...string[]] => [
  'setpriv',
  '--pdeathsig',
  signal,
];

/** A server sees none of the caller's variables: PGDATA and the like would change what it does. */
export const serverEnvironment = (program: Program): NodeJS.ProcessEnv => ({
  PATH: process.env.PATH,
  ...program.env,
});
