import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { actorKind, actors, identityOf, notFound, present, recordFailure, refOf } from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Verbs } from '../lifecycle/verbs.js';
import { Workflows } from '../lifecycle/workflows.js';
import { TimerDefinitions } from '../timers/timer-definitions.js';
import { VolumeCreation } from '../volumes/volume-creation.js';
import { MemberConfigs } from './member-configs.js';
import { Replacements } from './replacements.js';

const parts = pb.StackPartService.method;

/** The commands that only a stack gives. It has checked the rights. */
@Controller()
export class StackPartsController {
  constructor(
    private readonly resources: Resources,
    private readonly configs: MemberConfigs,
    private readonly replacements: Replacements,
    private readonly verbs: Verbs,
    private readonly workflows: Workflows,
    private readonly volumes: VolumeCreation,
    private readonly timers: TimerDefinitions,
  ) {}

  @Handles(parts.createMember)
  createMember(request: pb.CreateMemberRequest): Promise<void> {
    return this.configs.create(request);
  }

  @Handles(parts.configureMember)
  configureMember({ member, config }: pb.ConfigureMemberRequest): Promise<void> {
    return this.configs.apply(identityOf({ metadata: member }), present(config));
  }

  @Handles(parts.replaceMember)
  async replaceMember(request: pb.ReplaceMemberRequest): Promise<Reply<typeof parts.replaceMember>> {
    const failure = await this.replacements.replace(request);
    return { failure: failure && recordFailure(failure) };
  }

  @Handles(parts.resumeMember)
  async resumeMember({ member }: pb.ResumeMemberRequest): Promise<void> {
    await this.verbs.resume(present(member));
  }

  @Handles(parts.suspendMember)
  async suspendMember({ member }: pb.SuspendMemberRequest): Promise<void> {
    await this.verbs.suspend(present(member));
  }

  @Handles(parts.recoverMember)
  async recoverMember({ member, wake }: pb.RecoverMemberRequest): Promise<void> {
    const identity = identityOf({ metadata: member });
    const actor = await this.resources.changeIfPresent(actorKind, identity, (now) =>
      now.state === pb.ActorState.CRASHED ? actors.revert(now, { operationId: randomUUID() }) : [],
    );
    if (actor?.operation) await this.workflows.finish(actor);
    if (!actor || !wake) return;
    // A sleeper is available too, and another crash is another event.
    await this.verbs.resume(identity).catch((error: unknown) => {
      if (!(error instanceof TorporError)) throw error;
    });
  }

  @Handles(parts.createStackVolume)
  async createVolume({ volume, stack }: pb.CreateStackVolumeRequest): Promise<void> {
    await this.volumes.create(present(volume), stack);
  }

  @Handles(parts.createStackTimer)
  async createTimer({ timer, stack }: pb.CreateStackTimerRequest): Promise<void> {
    const ref = { ...refOf(timer?.metadata), name: present(timer).actor };
    const actor = await this.resources.get(actorKind, ref);
    if (actor.stack?.uid !== present(stack).uid) throw notFound({ name: 'member' }, ref);
    await this.timers.create(present(timer), identityOf(actor).uid, stack);
  }
}
