import { Injectable } from '@nestjs/common';
import {
  actorView,
  atespaceKind,
  explain,
  globalRef,
  holderOf,
  identityOf,
  maxAwakeOf,
  present,
} from '#domain';
import { Resources } from '#event-store';
import type { Reply } from '#messaging';
import type { ActorRecord, OperatorService } from '#protocol';
import { Agents } from '../lifecycle/agents.js';
import { IdlePolicies } from '../lifecycle/idle-policies.js';
import { Obstacles } from '../lifecycle/obstacles.js';
import { WakeQuotas } from '../quotas/wake-quotas.js';

/** Gathers what the log, the workflows and its worker know of an actor. */
@Injectable()
export class Descriptions {
  constructor(
    private readonly resources: Resources,
    private readonly policies: IdlePolicies,
    private readonly agents: Agents,
    private readonly obstacles: Obstacles,
    private readonly quotas: WakeQuotas,
  ) {}

  async of(actor: ActorRecord): Promise<Reply<typeof OperatorService.method.describeActor>> {
    const identity = identityOf(actor);
    const [template, atespace, report] = await Promise.all([
      this.policies.templateOf(actor),
      this.resources.find(atespaceKind, globalRef(identity.atespace)),
      actor.placement && this.agents.inspect(present(holderOf(actor)), identity.uid),
    ]);
    const sandbox = report?.sandboxes.find(({ epoch }) => epoch === actor.epoch);
    const maxAwake = maxAwakeOf(actor, template, this.quotas.ceilingOf(atespace));
    return {
      actor: actorView(actor),
      maxAwake,
      ...explain(actor, { template, atespace, sandbox, maxAwake, obstacle: this.obstacles.of(actor) }),
      since: actor.stateTime,
      snapshotTime: actor.snapshotTime,
      hold: actor.hold,
      atespaceHold: atespace?.hold,
      lastFailure: actor.outcome?.failure,
      recoveries: actor.recoveries,
      sandbox: sandbox && {
        frozen: sandbox.frozen,
        requests: sandbox.requests,
        idleSeconds: sandbox.idleMs / 1000,
        awakeSeconds: sandbox.awakeMs / 1000,
      },
    };
  }
}
