import { join } from 'node:path';
import { goldenRef, present, tagKind, templateKind } from '#domain';
import { hasReason } from '#errors';
import { consumersOf, EventLog, Resources } from '#event-store';
import { packImage } from '#images';
import { Bus, Nats } from '#messaging';
import type { TagRecord, TemplateRecord } from '#protocol';
import { ActorState, SandboxClass, uploadImage } from '#sdk';
import { packageRoot } from '#toolchain';
import type { Bench } from '../cases/case.js';
import { atespace, ref, Site } from '../site.js';
import { until } from '../until.js';
import { StandInWorkers } from './stand-in-workers.js';

export const realWorker = 'worker-0';
export const firstStandIn = 'stand-in-0';
export const template = ref('nothing');

/** What an actor is made from. */
export type Origin = { template: TemplateRecord; goldenTag: TagRecord };

const settleLimitMs = 20 * 60_000;

export function expectThat(holds: boolean, wrong: string): void {
  if (!holds) throw new Error(`A wrong answer: ${wrong}.`);
}

/** An installation in which no sandbox runs. It has a real worker with the null driver, and one stand-in. */
export class Plane {
  private constructor(
    private readonly bench: Bench,
    readonly site: Site,
    readonly log: EventLog,
    readonly bus: Bus,
    readonly standIns: StandInWorkers,
    readonly origin: Origin,
  ) {}

  static async start(bench: Bench): Promise<Plane> {
    const preload = `--require ${JSON.stringify(join(__dirname, 'null-driver.js'))}`;
    const site = await Site.start(bench, {
      args: ['--workers', '1', '--slots', '64'],
      env: {
        NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} ${preload}`,
        TORPOR_GOLDEN_WARMUP_SECONDS: '0',
      },
    });
    return Plane.on(bench, site, (log) => deployNothing(bench, site, new Resources(log)));
  }

  private static async on(
    bench: Bench,
    site: Site,
    originOf: (log: EventLog) => Promise<Origin>,
  ): Promise<Plane> {
    const nats = await Nats.connect(site.torpor.connection().nats);
    bench.defer(() => nats.connection.close());
    const log = await EventLog.open(nats);
    const origin = await originOf(log);
    const standIns = new StandInWorkers(nats, present(origin.goldenTag.snapshot));
    bench.defer(() => standIns.stop());
    await standIns.growTo(1);
    return new Plane(bench, site, log, new Bus(nats), standIns, origin);
  }

  async stop(): Promise<void> {
    this.standIns.stop();
    await this.log.nats.connection.close();
    await this.site.torpor.stop();
  }

  async startAgain(): Promise<Plane> {
    return Plane.on(this.bench, await this.site.startAgain(), async () => this.origin);
  }

  async create(name: string, worker?: string): Promise<void> {
    const workerSelector = worker ? { matchLabels: { 'torpor/worker': worker } } : undefined;
    const { metadata } = await this.site.api.control.createActor({
      actor: { metadata: ref(name), actorTemplate: template, workerSelector },
    });
    expectThat(metadata?.name === name && metadata.version === 1n, `${name} was not created`);
  }

  /** Gives its version. */
  async get(name: string): Promise<bigint> {
    const { metadata, status } = await this.site.api.control.getActor({ actor: ref(name) });
    expectThat(metadata?.name === name && status?.state === ActorState.SUSPENDED, `${name} is not asleep`);
    return present(metadata).version;
  }

  async resume(name: string): Promise<void> {
    const { actor, resumed } = await this.site.api.control.resumeActor({ actor: ref(name) });
    expectThat(resumed && actor?.status?.state === ActorState.RUNNING, `${name} was not resumed`);
  }

  async suspend(name: string): Promise<void> {
    const { actor } = await this.site.api.control.suspendActor({ actor: ref(name) });
    const hasOwnSnapshot = actor?.status?.externalSnapshot?.snapshotUri.includes(present(actor.metadata).uid);
    expectThat(
      actor?.status?.state === ActorState.SUSPENDED && Boolean(hasOwnSnapshot),
      `${name} was not suspended`,
    );
  }

  async cycle(name: string): Promise<void> {
    await this.resume(name);
    await this.suspend(name);
  }

  /** Waits for all that the calls so far have left to do: the consumers, the catalog and the audit index. */
  async settle(): Promise<void> {
    const { api, root } = this.site;
    const isDone = async (): Promise<boolean> =>
      (await consumersOf(this.log)).every(
        ({ num_pending, num_ack_pending }) => num_pending + num_ack_pending === 0,
      );
    await until('the consumers', isDone, settleLimitMs);
    await onceCaughtUp(() => api.control.listActors({ atespace, pageSize: 1 }));
    await onceCaughtUp(() => root.audit.listAuditEntries({ pageSize: 1 }));
  }
}

/** Repeats a call for as long as it is refused because a projection is behind. */
export function onceCaughtUp(call: () => Promise<unknown>): Promise<void> {
  const isBehind = (error: unknown): false => {
    if (!hasReason(error, 'PROJECTION_BEHIND', 'CACHE_BEHIND')) throw error;
    return false;
  };
  return until('the projections', () => call().then(() => true, isBehind), settleLimitMs);
}

async function deployNothing(bench: Bench, { api, root }: Site, resources: Resources): Promise<Origin> {
  const directory = join(packageRoot(), 'apps/bench/actor');
  const image = await packImage({ directory, programs: [], scratch: bench.directory() });
  await uploadImage(root, image);
  const { metadata } = await api.control.createActorTemplate({
    actorTemplate: {
      metadata: template,
      containers: [{ name: 'app', image: image.reference, command: ['/app/server.js'] }],
      snapshotConfig: { storageLocation: 'torpor://default' },
      sandboxConfig: { sandboxClass: SandboxClass.GVISOR, configName: 'gvisor-default' },
    },
  });
  await until('the golden snapshot', async () => {
    const { goldenTag, errorMessage } = (await resources.get(templateKind, template)).golden ?? {};
    if (errorMessage) throw new Error(`The null driver does not start: ${errorMessage}`);
    return Boolean(goldenTag);
  });
  return {
    template: await resources.get(templateKind, template),
    goldenTag: await resources.get(tagKind, goldenRef(present(metadata).uid)),
  };
}
