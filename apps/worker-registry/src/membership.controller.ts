import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { admit } from '#admission';
import { globalRef, present, refOf, workerKind, workers } from '#domain';
import { TorporError } from '#errors';
import { EventLog, Resources } from '#event-store';
import { callingWorker, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { LeaseWatch } from './lease-watch.js';

const membership = pb.MembershipService.method;

/** A worker speaks only for itself. A caller with the services' rights may speak for any. */
function requireCallerIs(...names: (string | undefined)[]): void {
  const caller = callingWorker();
  if (!caller || names.every((name) => name === caller)) return;
  const message = `The worker "${caller}" may not speak for another.`;
  throw new TorporError({ code: 'PERMISSION_DENIED', reason: 'ANOTHER_WORKER', message });
}

/** All that tells a worker from the others, to selectors and to node agents. */
const namesOf = ({ metadata, workerPod, nodeName, labels }: pb.Worker): (string | undefined)[] => [
  metadata?.name,
  workerPod,
  nodeName.split('.')[0],
  labels['torpor/worker'],
];

/** What agents tell the registry. */
@Controller()
export class MembershipController {
  constructor(
    private readonly resources: Resources,
    private readonly leases: LeaseWatch,
    private readonly log: EventLog,
  ) {}

  @Handles(membership.getLogId)
  getLogId(): Reply<typeof membership.getLogId> {
    return { logId: this.log.id };
  }

  @Handles(membership.join)
  async join(request: pb.JoinRequest): Promise<Reply<typeof membership.join>> {
    const { worker, capacity, lease, runtimes, inherited } = request;
    requireCallerIs(...namesOf(present(worker)));
    // An operator wrote its pool and labels, so it gets the checks that CreateWorker would.
    admit(pb.CreateWorkerRequestSchema, create(pb.CreateWorkerRequestSchema, { worker }));
    const command = {
      worker: present(worker),
      capacity: present(capacity),
      lease: present(lease),
      runtimes,
      uid: randomUUID(),
    };
    // A join that is repeated, or arrives late, must not bring back a lease that has ended.
    if (!inherited && (await this.leases.isRevoked(command.lease.id)))
      return { leaseEnded: true, leaseMs: this.leases.leaseMs };
    const ref = refOf(worker?.metadata);
    await this.resources.execute(workerKind, ref, (current) =>
      inherited ? workers.restart(current, command) : workers.join(current, command),
    );
    return this.renew(ref.name, command.lease.id);
  }

  @Handles(membership.heartbeat, { broadcast: true })
  heartbeat({ worker, leaseId }: pb.HeartbeatRequest): Promise<Reply<typeof membership.heartbeat>> {
    requireCallerIs(worker);
    return this.renew(worker, leaseId);
  }

  @Handles(membership.beginLeaving)
  async beginLeaving({ worker, leaseId }: pb.BeginLeavingRequest): Promise<void> {
    requireCallerIs(worker);
    await this.resources.execute(workerKind, globalRef(worker), (current) =>
      workers.beginStopping(current, leaseId),
    );
  }

  @Handles(membership.leave)
  leave({ worker, leaseId }: pb.LeaveRequest): Promise<void> {
    requireCallerIs(worker);
    return this.leases.end(worker, leaseId, pb.WorkerLossCause.STOPPED);
  }

  private async renew(worker: string, leaseId: string): Promise<{ leaseEnded: boolean; leaseMs: number }> {
    return { leaseEnded: !(await this.leases.renew(worker, leaseId)), leaseMs: this.leases.leaseMs };
  }
}
