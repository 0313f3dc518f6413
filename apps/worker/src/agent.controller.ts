import { Controller } from '@nestjs/common';
import { endsWithin } from '#concurrency';
import { type Identity, present } from '#domain';
import { treeBytes } from '#file-trees';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Capturer } from './instances/capturer.js';
import type { Instance, Verdict } from './instances/instance.js';
import { Instances } from './instances/instances.js';
import { tenanciesOf } from './instances/tenancies.js';
import { Lease } from './lease.js';
import { Starter } from './starting/starter.js';
import { Captures } from './storage/captures.js';
import { Housekeeping } from './storage/housekeeping.js';
import { SnapshotCache } from './storage/snapshot-cache.js';
import { Uploader } from './storage/uploader.js';

const agent = pb.AgentService.method;

@Controller()
export class AgentController {
  constructor(
    private readonly instances: Instances,
    private readonly starter: Starter,
    private readonly capturer: Capturer,
    private readonly uploader: Uploader,
    private readonly captures: Captures,
    private readonly cache: SnapshotCache,
    private readonly lease: Lease,
    private readonly housekeeping: Housekeeping,
  ) {}

  @Handles(agent.start)
  start(request: pb.StartRequest): Promise<Reply<typeof agent.start>> {
    const message = `The actor had not started after ${request.limitMs / 1000} s, and sleeps as before.`;
    return this.limited(request, 'starting', this.starter.start(request), {
      refusal: { code: 'DEADLINE_EXCEEDED', reason: 'START_TIMED_OUT', message },
    });
  }

  @Handles(agent.capture)
  async capture(request: pb.CaptureRequest): Promise<Reply<typeof agent.capture>> {
    const message = `It stood still for ${request.limitMs / 1000} s without being saved.`;
    const verdict = await this.limited(request, 'capturing', this.capturer.capture(request), {
      crash: { reason: 'CAPTURE_TIMED_OUT', message },
    });
    if (!request.measure || !this.captures.has(request.captureId)) return verdict;
    const bytes = await this.captures.use(request.captureId, ({ directory }) => treeBytes(directory));
    return { ...verdict, bytes: BigInt(bytes) };
  }

  @Handles(agent.upload)
  upload(request: pb.UploadRequest): Promise<Reply<typeof agent.upload>> {
    return this.uploader.upload(request);
  }

  @Handles(agent.terminate)
  async terminate({ actor, epoch }: pb.TerminateRequest): Promise<void> {
    const { uid } = present(actor);
    await this.instances.terminate(uid, epoch);
    await this.captures.discardUpTo(uid, epoch);
  }

  @Handles(agent.setIdlePolicy)
  async setIdlePolicy({ actor, epoch, idle, thaw }: pb.SetIdlePolicyRequest): Promise<void> {
    const instance = this.instances.find(present(actor).uid, epoch);
    instance?.adopt(present(idle));
    if (thaw && instance?.phase === 'running') await instance.rouse();
  }

  @Handles(agent.listEvictable)
  listEvictable(): Reply<typeof agent.listEvictable> {
    const all = this.instances.all();
    const willing = all.filter(
      ({ phase, policy, activity }) => phase === 'running' && policy.evictable && activity.canYield,
    );
    return {
      actors: willing.map(({ actor, epoch, activity }) => ({ actor, epoch, idleMs: activity.idleMs })),
      tenancies: tenanciesOf(all),
    };
  }

  @Handles(agent.inspect)
  inspect({ actorUid }: pb.InspectRequest): Reply<typeof agent.inspect> {
    const isMeant = ({ actor }: { actor: Identity }): boolean => !actorUid || actor.uid === actorUid;
    return {
      leaseId: this.lease.id,
      sandboxes: this.instances
        .all()
        .filter(isMeant)
        .map(({ actor, epoch, phase, frozen, activity, awakeMs }) => ({
          actor,
          epoch,
          phase,
          frozen,
          requests: activity.requestCount,
          idleMs: activity.idleMs,
          awakeMs,
        })),
      captures: this.captures
        .all()
        .filter(isMeant)
        .map(({ actor, id }) => ({ actor, id })),
    };
  }

  @Handles(agent.forgetSnapshots, { broadcast: true })
  async forgetSnapshots({ snapshotIds }: pb.ForgetSnapshotsRequest): Promise<void> {
    this.captures.forgetUploads(snapshotIds);
    await this.cache.forget(snapshotIds);
  }

  @Handles(agent.dropDeleted)
  dropDeleted(): Promise<void> {
    return this.housekeeping.dropDeleted();
  }

  /** Deadlines are kept here, where the sandbox is: from afar, a late success could cross the order to end it. */
  private async limited(
    { actor, epoch, limitMs }: pb.StartRequest | pb.CaptureRequest,
    phase: Instance['phase'],
    work: Promise<Verdict>,
    overdue: Verdict,
  ): Promise<Verdict> {
    if (limitMs === 0 || (await endsWithin(work, limitMs))) return work;
    const { uid } = present(actor);
    if (this.instances.find(uid, epoch)?.phase === phase) await this.instances.terminate(uid, epoch, overdue);
    return work;
  }
}
