import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { admit } from '#admission';
import { globalRef, present, refOf, workerKind, workers } from '#domain';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { LeaseWatch } from './lease-watch.js';

const membership = pb.MembershipService.method;

/** What agents tell the registry. */
@Controller()
export class MembershipController {
  constructor(
    private readonly resources: Resources,
    private readonly leases: LeaseWatch,
  ) {}

  @Handles(membership.join)
  async join({ worker, capacity, lease, runtimes }: pb.JoinRequest): Promise<Reply<typeof membership.join>> {
    // An operator wrote its pool and labels, so it gets the checks that CreateWorker would.
    admit(pb.CreateWorkerRequestSchema, create(pb.CreateWorkerRequestSchema, { worker }));
    const command = {
      worker: present(worker),
      capacity: present(capacity),
      lease: present(lease),
      runtimes,
      uid: randomUUID(),
    };
    await this.resources.execute(workerKind, refOf(worker?.metadata), (current) =>
      workers.join(current, command),
    );
    return { leaseMs: this.leases.leaseMs };
  }

  @Handles(membership.heartbeat, { broadcast: true })
  async heartbeat({ worker, leaseId }: pb.HeartbeatRequest): Promise<Reply<typeof membership.heartbeat>> {
    this.leases.hear(worker, leaseId);
    const record = await this.resources.find(workerKind, globalRef(worker));
    return { leaseEnded: record?.lease?.id !== leaseId };
  }

  @Handles(membership.beginLeaving)
  async beginLeaving({ worker, leaseId }: pb.BeginLeavingRequest): Promise<void> {
    await this.resources.execute(workerKind, globalRef(worker), (current) =>
      workers.beginStopping(current, leaseId),
    );
  }

  @Handles(membership.leave)
  leave({ worker, leaseId }: pb.LeaveRequest): Promise<void> {
    return this.leases.end(worker, leaseId, pb.WorkerLossCause.STOPPED);
  }
}
