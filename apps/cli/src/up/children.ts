import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { linksDirectory } from '#console-links';
import { serviceNames } from '#health';
import { keptSecret, type ServerName, type Startable } from '#servers';
import { inheritedByServices, inheritedByWorkers } from './inheritance.js';
import { type LocalTls, localUrl } from './local-tls.js';
import type { UpOptions } from './options.js';
import type { PublicPorts } from './public-ports.js';
import type { Stores } from './stores.js';

/** `roles` are its keys under `pids` in connection.json. */
export type Child = Startable & { roles: string[] };

type Shape = { name: string; roles: string[]; entry: string };

export type Installation = {
  directory: string;
  options: UpOptions;
  ports: PublicPorts;
  /** Where each service or worker process serves its health and metrics. */
  operationsPorts: Record<string, number>;
  stores: Stores;
  urls: Record<ServerName, string>;
  /** Each worker's way into NATS, by its name. */
  workerNatsUrls: Record<string, string>;
  /** Only a private NATS has that user. */
  subscriberNatsUrl: string | undefined;
  tls: LocalTls | undefined;
  token: string;
  runsc: string;
  relay: string;
};

const entryOf = (app: string): string => join(__dirname, '../../..', app, 'src/main.js');

function privateDirectory(...parts: string[]): string {
  const path = join(...parts);
  mkdirSync(path, { recursive: true, mode: 0o700 });
  return path;
}

const masterKey = ({ directory }: Installation): string => keptSecret(join(directory, 'master-key'));

/** A flag that was not given leaves the caller's own variable as it is. */
const listed = (variable: string, values?: string[]): NodeJS.ProcessEnv =>
  values ? { [variable]: values.join(',') } : {};

const serviceShapes = ({ split }: UpOptions): Shape[] =>
  split
    ? serviceNames.map((name) => ({ name, roles: [name], entry: entryOf(name) }))
    : [{ name: 'services', roles: serviceNames, entry: join(__dirname, 'all-services.js') }];

const workerShapes = ({ workers }: UpOptions): Shape[] =>
  Array.from({ length: workers }, (_, index) => ({
    name: `worker-${index}`,
    roles: ['worker'],
    entry: entryOf('worker'),
  }));

export const workerNames = (options: UpOptions): string[] => workerShapes(options).map(({ name }) => name);

export const nodeChildNames = (options: UpOptions): string[] =>
  [...serviceShapes(options), ...workerShapes(options)].map(({ name }) => name);

function nodeChild(
  { options, ports, operationsPorts, stores, tls }: Installation,
  { name, roles, entry }: Shape,
  inherited: NodeJS.ProcessEnv,
  variables: NodeJS.ProcessEnv,
): Child {
  const env = {
    ...inherited,
    TORPOR_STORE_URL: stores.main,
    TORPOR_EXTRA_STORES: stores.extra,
    TORPOR_OPERATIONS_PORT: String(operationsPorts[name]),
    TORPOR_ISSUER: options.issuer || localUrl(tls, ports.http),
    ...listed('TORPOR_SANDBOX_CONFIGS', options.sandboxConfig),
    ...listed('TORPOR_REGISTRIES', options.registry),
    ...variables,
  };
  return {
    name,
    roles,
    prepare: async () => ({ argv: [process.execPath, entry], env, stopSignal: 'SIGTERM' }),
  };
}

export function serviceChildren(installation: Installation): Child[] {
  const { options, ports, urls, token } = installation;
  return serviceShapes(options).map((shape) =>
    nodeChild(installation, shape, inheritedByServices(process.env), {
      ...installation.tls?.services,
      TORPOR_NATS_URL: urls.nats,
      TORPOR_POSTGRES_URL: urls.postgres,
      TORPOR_REDIS_URL: urls.redis,
      TORPOR_GRPC_PORT: String(ports.grpc),
      TORPOR_HTTP_PORT: String(ports.http),
      TORPOR_CONSOLE_LINKS: linksDirectory(installation.directory),
      TORPOR_INGRESS_PORT: String(ports.ingress),
      TORPOR_INGRESS_AUTH: options.ingressAuth,
      TORPOR_INGRESS_DOMAIN: options.ingressDomain,
      ...(shape.roles.includes('identity') && {
        TORPOR_ROOT_TOKEN: token,
        TORPOR_MASTER_KEY: masterKey(installation),
      }),
    }),
  );
}

export function workerChildren(installation: Installation): Child[] {
  const { directory, options, runsc, relay, token, urls, workerNatsUrls } = installation;
  const passwords = Object.values(urls).map((url) => /:([^:/@]+)@/.exec(url)?.[1] ?? '');
  const inherited = inheritedByWorkers(process.env, [
    token,
    ...masterKey(installation).split(/\s+/),
    ...passwords,
  ]);
  return workerShapes(options).map((shape) =>
    nodeChild(installation, shape, inherited, {
      ...installation.tls?.workers,
      TORPOR_NATS_URL: workerNatsUrls[shape.name],
      TORPOR_WORKER_NAME: shape.name,
      TORPOR_WORKER_DIRECTORY: privateDirectory(directory, 'workers', shape.name),
      TORPOR_WORKER_SLOTS: String(options.slots),
      // One machine is for trying and developing, where cgroups are often out of reach.
      TORPOR_WORKER_ALLOW_UNLIMITED: 'true',
      ...(options.pool && { TORPOR_WORKER_POOL: options.pool }),
      ...listed('TORPOR_WORKER_LABELS', options.label),
      TORPOR_RUNSC: runsc,
      TORPOR_RELAY: relay,
    }),
  );
}
