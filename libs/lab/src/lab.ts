import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { serviceNames } from '#health';
import { openStore } from '#object-store';
import { findMinio, minio, newSecret, privateServer, type Startable } from '#servers';
import { ensureToolchain, packageRoot } from '#toolchain';
import { Grounds, hubAddress } from './grounds.js';
import { inheritedEnvironment } from './inherited-environment.js';
import { labFailure } from './namespaces.js';
import { NatsCluster } from './nats-cluster.js';
import { ProcessMember, type Surroundings } from './process-member.js';
import { whyNoLab } from './requirements.js';
import type { Lab, LabOptions, Member, ServiceMember } from './types.js';
import { WorkerMachine } from './worker-machine.js';

type Servers = Pick<Lab, 'nats' | 'postgres' | 'redis' | 'store' | 'urls'> & {
  natsCluster: NatsCluster;
  storePort: number;
  /** The variables that every service and worker gets. */
  shared: NodeJS.ProcessEnv;
};

type Services = Pick<Lab, 'token' | 'services' | 'gateways' | 'routers'>;

type Site = { grounds: Grounds; surroundings: Surroundings; options: LabOptions };

const loopback = '127.0.0.1';
export const natsHosts: string[] = [loopback, hubAddress];
const mostWorkers = 200;

const indexes = (length: number): number[] => Array.from({ length }, (_, index) => index);

const torpor = (name: string, args: string[], env: NodeJS.ProcessEnv): Startable => ({
  name,
  prepare: async () => ({
    argv: [process.execPath, join(packageRoot(), 'dist/apps/cli/src/main.js'), ...args],
    env: { ...inheritedEnvironment(), ...env },
    stopSignal: 'SIGTERM',
  }),
});

async function planServers({ grounds, surroundings, options }: Site): Promise<Servers> {
  // All of it, since nothing can be fetched from inside.
  const tools = await ensureToolchain();
  const place = async (name: string) => ({
    directory: join(grounds.directory, name),
    port: await grounds.publicPort(),
  });
  const natsCluster = await NatsCluster.plan(grounds, options.natsTls);
  const postgres = privateServer('postgres', { program: tools.postgres, ...(await place('postgres')) });
  const redis = privateServer('redis', { program: tools.redisServer, ...(await place('redis')) });
  const storePlace = await place('store');
  const store = minio({ program: findMinio() ?? 'minio', listenOn: '0.0.0.0', ...storePlace });
  return {
    natsCluster,
    storePort: storePlace.port,
    nats: natsCluster
      .servers(tools.natsServer)
      .map((server) => new ProcessMember('nats', server, surroundings)),
    postgres: new ProcessMember('postgres', postgres, surroundings),
    redis: new ProcessMember('redis', redis, surroundings),
    store: new ProcessMember('store', { ...store, name: 'store' }, surroundings),
    urls: {
      nats: natsCluster.urls(loopback, natsCluster.password),
      postgres: postgres.url,
      redis: redis.url,
      store: store.url('lab'),
    },
    shared: {
      TORPOR_STORE_URL: store.url('lab', hubAddress),
      TORPOR_CA_FILE: options.natsTls?.caFile,
      TORPOR_START_WAIT_SECONDS: '100',
    },
  };
}

async function planServices(
  { grounds, surroundings, options }: Site,
  { natsCluster, urls, shared }: Servers,
): Promise<Services> {
  const plan: Services = { token: newSecret(), services: [], gateways: [], routers: [] };
  const common = {
    ...shared,
    TORPOR_NATS_URL: natsCluster.urls(hubAddress),
    TORPOR_NATS_PASSWORD: natsCluster.password,
    TORPOR_NATS_REPLICAS: '3',
    TORPOR_POSTGRES_URL: urls.postgres,
    TORPOR_REDIS_URL: urls.redis,
    TORPOR_ROOT_TOKEN: plan.token,
    TORPOR_MASTER_KEY: newSecret(),
    ...options.serviceEnv,
  };
  const groups = options.split
    ? serviceNames.map((name) => ({ title: name, services: [name], argument: name }))
    : [{ title: 'services', services: serviceNames, argument: 'all' }];
  for (const replica of indexes(options.replicas ?? 2)) {
    const [grpc, http, ingress] = [
      await grounds.publicPort(),
      await grounds.publicPort(),
      await grounds.publicPort(),
    ];
    const env = {
      ...common,
      TORPOR_GRPC_PORT: `${grpc}`,
      TORPOR_HTTP_PORT: `${http}`,
      TORPOR_INGRESS_PORT: `${ingress}`,
    };
    for (const { title, services, argument } of groups) {
      const program = torpor(`${title}-${replica}`, ['serve', argument], env);
      const member: ServiceMember = Object.assign(new ProcessMember('service', program, surroundings), {
        services,
      });
      plan.services.push(member);
      if (services.includes('api-gateway'))
        plan.gateways.push({ member, grpc: `${loopback}:${grpc}`, http: `http://${loopback}:${http}` });
      if (services.includes('router')) plan.routers.push({ member, url: `http://${loopback}:${ingress}` });
    }
  }
  return plan;
}

function planWorker(
  { grounds, surroundings, options }: Site,
  { natsCluster, storePort, shared }: Servers,
  index: number,
): WorkerMachine {
  const name = `worker-${index}`;
  const directory = join(grounds.directory, 'workers', name);
  const address = hubAddress.replace(/\d+$/, String(10 + index));
  const { urls, password } = natsCluster.admit(name, hubAddress);
  const args = ['worker', '--join', urls, '--name', name];
  args.push('--directory', directory, '--slots', String(options.slots ?? 8));
  if (!grounds.hasCgroups) args.push('--allow-unlimited');
  const program = torpor(name, args, { ...shared, TORPOR_NATS_PASSWORD: password, ...options.workerEnv });
  return new WorkerMachine(program, surroundings, grounds, {
    directory,
    address,
    controlPorts: [...natsCluster.ports, storePort],
  });
}

/** Tier by tier. All of a tier have settled before a failure is passed on, so that none starts unseen. */
async function startAll(...tiers: Member[][]): Promise<void> {
  for (const tier of tiers) {
    for (const outcome of await Promise.allSettled(tier.map((member) => member.start()))) {
      if (outcome.status === 'rejected') throw outcome.reason;
    }
  }
}

async function build(site: Site, stop: () => Promise<void>): Promise<Lab> {
  await site.grounds.buildNetwork();
  const servers = await planServers(site);
  const { natsCluster, nats, postgres, redis, store, urls } = servers;
  const front = await planServices(site, servers);
  const workers = indexes(site.options.workers ?? 2).map((index) => planWorker(site, servers, index));
  await Promise.all(workers.map((worker) => worker.plugIn()));

  const tiers = [[...nats, postgres, redis, store], front.services, workers];
  const members = tiers.flat();
  await startAll(...tiers.slice(0, 1));
  await natsCluster.untilFormed(nats);
  await startAll(...tiers);
  return {
    ...front,
    ...{ nats, postgres, redis, store, workers, members, urls, stop },
    directory: site.grounds.directory,
    bucket: openStore(urls.store),
    natsLeader: () => natsCluster.leaderAmong(nats),
    async heal() {
      for (const worker of workers) await worker.reconnect();
      for (const member of members) await member.thaw();
      await startAll(...tiers);
    },
  };
}

/** Starts a cluster in namespaces of its own, and gives it once every member serves. */
export async function startLab(options: LabOptions = {}): Promise<Lab> {
  const obstacle = whyNoLab();
  if (obstacle) throw labFailure(`Cannot start a cluster here: ${obstacle}`);
  if ((options.workers ?? 0) > mostWorkers) throw labFailure(`A lab holds up to ${mostWorkers} workers.`);
  const grounds = await Grounds.open();
  const stopping = new AbortController();
  function stop(): Promise<void> {
    stopping.abort(labFailure('The lab has stopped.'));
    return grounds.close();
  }
  try {
    const logDirectory = resolve(options.logDirectory ?? join(grounds.directory, 'logs'));
    mkdirSync(logDirectory, { recursive: true });
    const surroundings = { hub: grounds.hub, logDirectory, stopping: stopping.signal };
    return await build({ grounds, surroundings, options }, stop);
  } catch (error) {
    await stop();
    throw error;
  }
}
