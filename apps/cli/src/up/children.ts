import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { keptSecret, type ServerName, type Startable } from '#servers';
import type { UpOptions } from './options.js';
import type { PublicPorts } from './public-ports.js';

/** `roles` are its keys under `pids` in connection.json. */
export type Child = Startable & { roles: string[] };

export type Installation = {
  directory: string;
  options: UpOptions;
  ports: PublicPorts;
  urls: Record<ServerName, string>;
  token: string;
  runsc: string;
  relay: string;
};

const services = [
  'api-gateway',
  'actor-workflows',
  'scheduler',
  'worker-registry',
  'tag-gc',
  'identity',
  'router',
];

/** Each reaches only the children that need it, even if the caller has it set. */
const withheld = /^TORPOR_(MASTER_KEY|POSTGRES_URL|REDIS_URL|ROOT_TOKEN|TOKEN|TUNNEL_KEY)$/;

const entryOf = (app: string): string => join(__dirname, '../../..', app, 'src/main.js');

function privateDirectory(...parts: string[]): string {
  const path = join(...parts);
  mkdirSync(path, { recursive: true, mode: 0o700 });
  return path;
}

const tunnelKey = ({ directory }: Installation): string => keptSecret(join(directory, 'tunnel-key'));

function nodeChild(
  { directory, urls }: Installation,
  { name, roles, entry }: { name: string; roles: string[]; entry: string },
  variables: NodeJS.ProcessEnv,
): Child {
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !withheld.test(key))),
    TORPOR_NATS_URL: urls.nats,
    TORPOR_STORE_URL: pathToFileURL(privateDirectory(directory, 'store')).href,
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
  const processes = options.split
    ? services.map((name) => ({ name, roles: [name], entry: entryOf(name) }))
    : [{ name: 'services', roles: services, entry: join(__dirname, 'all-services.js') }];
  return processes.map((shape) =>
    nodeChild(installation, shape, {
      TORPOR_POSTGRES_URL: urls.postgres,
      TORPOR_REDIS_URL: urls.redis,
      TORPOR_GRPC_PORT: String(ports.grpc),
      TORPOR_HTTP_PORT: String(ports.http),
      TORPOR_INGRESS_PORT: String(ports.ingress),
      TORPOR_INGRESS_AUTH: options.ingressAuth,
      TORPOR_INGRESS_DOMAIN: options.ingressDomain,
      ...(shape.roles.includes('identity') && {
        TORPOR_ROOT_TOKEN: token,
        TORPOR_MASTER_KEY: keptSecret(join(installation.directory, 'master-key')),
      }),
      ...(shape.roles.includes('router') && { TORPOR_TUNNEL_KEY: tunnelKey(installation) }),
    }),
  );
}

export function workerChildren(installation: Installation): Child[] {
  const { directory, options, runsc, relay } = installation;
  return Array.from({ length: options.workers }, (_, index) => {
    const shape = { name: `worker-${index}`, roles: ['worker'], entry: entryOf('worker') };
    return nodeChild(installation, shape, {
      TORPOR_TUNNEL_KEY: tunnelKey(installation),
      TORPOR_WORKER_NAME: shape.name,
      TORPOR_WORKER_DIRECTORY: privateDirectory(directory, 'workers', shape.name),
      TORPOR_WORKER_SLOTS: String(options.slots),
      TORPOR_RUNSC: runsc,
      TORPOR_RELAY: relay,
    });
  });
}
