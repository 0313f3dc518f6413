import { randomUUID } from 'node:crypto';
import {
  create,
  type DescMessage,
  type DescMethodUnary,
  fromBinary,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import { pause } from '#concurrency';
import { present } from '#domain';
import { Bus, everyReplica, type Nats, patternOf, type Reply, workerAddress } from '#messaging';
import {
  AgentService,
  MembershipService,
  type StoredSnapshot,
  snapshotIdOf,
  snapshotPrefix,
} from '#protocol';
import { atOnce } from './at-once.js';

const joinsAtOnce = 16;
const agent = AgentService.method;
const slots = 1000;
/** The same after a restart, so that a stand-in gets its name back. */
const diskId = randomUUID();
/** As often as a real worker. */
const heartbeatsPerLease = 8;

/**
 * Workers that join, send heartbeats and answer every call at once. They touch no disk and no store, but report
 * snapshots of the shape of a real one, so that the log and the projections get as much as they would.
 */
export class StandInWorkers {
  private readonly bus: Bus;
  private readonly leases = new Map<string, string>();
  /** By the uid of an actor. */
  private readonly hosted = new Map<string, { worker: string; epoch: number }>();
  private readonly stopping = new AbortController();
  private readonly lost: string[] = [];

  constructor(
    private readonly nats: Nats,
    private readonly model: StoredSnapshot,
  ) {
    this.bus = new Bus(nats);
  }

  /** Fails if one has lost its lease. */
  get names(): string[] {
    if (this.lost.length > 0) throw new Error(`${this.lost.length} stand-in workers lost their leases.`);
    return [...this.leases.keys()];
  }

  async growTo(count: number): Promise<void> {
    await atOnce(joinsAtOnce, async () => {
      while (this.leases.size < count) await this.join(`stand-in-${this.leases.size}`);
    });
  }

  stop(): void {
    this.stopping.abort();
  }

  private async join(name: string): Promise<void> {
    const leaseId = randomUUID();
    this.leases.set(name, leaseId);
    this.serve(name, leaseId);
    const { leaseMs } = await this.bus.call(MembershipService.method.join, {
      worker: {
        metadata: { name },
        workerNamespace: 'torpor',
        workerPool: 'default',
        workerPod: name,
        workerPodUid: diskId,
        nodeName: `${name}.bench`,
        ip: '127.0.0.1',
        sandboxClass: 'gvisor',
        labels: { 'torpor/worker': name },
      },
      capacity: { actors: slots },
      lease: { id: leaseId, address: '127.0.0.1:1', cpuProfile: this.model.cpuProfile },
    });
    void this.beat(name, leaseId, leaseMs / heartbeatsPerLease);
  }

  private async beat(worker: string, leaseId: string, intervalMs: number): Promise<void> {
    for (await pause(Math.random() * intervalMs); !this.stopping.signal.aborted; await pause(intervalMs)) {
      const answer = await this.bus
        .call(MembershipService.method.heartbeat, { worker, leaseId }, { to: everyReplica, patienceMs: 0 })
        .catch(() => undefined);
      if (answer?.leaseEnded) return void this.lost.push(worker);
    }
  }

  private serve(worker: string, leaseId: string): void {
    this.answer(worker, agent.start, ({ actor, epoch }) => {
      this.hosted.set(present(actor).uid, { worker, epoch });
      return {};
    });
    this.answer(worker, agent.capture, ({ actor, scope }) => {
      this.hosted.delete(present(actor).uid);
      return { scope };
    });
    this.answer(worker, agent.upload, ({ snapshotId }) => {
      const { id, objects, bytes, writtenBytes, store, keyIds } = this.model;
      const own = (key: string): string =>
        snapshotIdOf(key) ? key.replace(snapshotPrefix(id), snapshotPrefix(snapshotId)) : key;
      return { objects: objects.map(own), bytes, writtenBytes, store, keyId: keyIds[id] };
    });
    this.answer(worker, agent.setIdlePolicy, () => ({}));
    this.answer(worker, agent.inspect, () => ({
      leaseId,
      sandboxes: [...this.hosted]
        .filter(([, place]) => place.worker === worker)
        .map(([uid, { epoch }]) => ({ actor: { uid }, epoch })),
    }));
  }

  private answer<Method extends DescMethodUnary<DescMessage, DescMessage>>(
    worker: string,
    method: Method,
    handle: (request: MessageShape<Method['input']>) => Reply<Method>,
  ): void {
    this.nats.connection.subscribe(`${workerAddress(worker)}.${patternOf(method)}`, {
      callback: (error, call) => {
        if (error) return;
        const reply = handle(fromBinary(method.input, call.data) as MessageShape<Method['input']>);
        call.respond(toBinary(method.output, create(method.output, reply)));
      },
    });
  }
}
