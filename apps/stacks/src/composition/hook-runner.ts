import { Injectable } from '@nestjs/common';
import { Mandates } from '#authentication';
import {
  actorKind,
  type CompositionEvent,
  converse,
  type HookStep,
  identityOf,
  isStartStep,
  preconditionFailed,
  present,
  type Scene,
  secretsIn,
  stackKind,
  stacks,
  stackView,
  takeHookStep,
} from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Background, Bus } from '#messaging';
import * as pb from '#protocol';
import { rightTo } from '../operators/operator.js';
import { BlueprintCalls } from './blueprint-calls.js';
import { MemberCommands } from './member-commands.js';
import { rightsToRunHooks } from './rights.js';

export type HooksOutcome = { taken: HookStep[]; failed?: pb.StackHookFailed };

type Turn = { scene: Scene; mandate: pb.Mandate; endMs: number; reached: Set<pb.ActorRecord> };

/** No command begins after this. */
const turnLimitMs = 5 * 60_000;

/** Takes the steps that are a blueprint's hooks. Each is recorded when it has passed, so it may run twice. */
@Injectable()
export class HookRunner {
  constructor(
    private readonly resources: Resources,
    private readonly calls: BlueprintCalls,
    private readonly commands: MemberCommands,
    private readonly mandates: Mandates,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  /** Members start side by side. Inner resources, which may share a service, go one by one. */
  async take(scene: Scene, steps: HookStep[], mandate: pb.Mandate): Promise<HooksOutcome> {
    const turn = {
      scene,
      mandate,
      endMs: performance.now() + turnLimitMs,
      reached: new Set<pb.ActorRecord>(),
    };
    const outcome: HooksOutcome = { taken: [] };
    const take = async (step: HookStep): Promise<void> => {
      const failed = await takeHookStep(step, {
        record: (events) => this.record(turn, events),
        run: (hook) => this.run(turn, hook),
      });
      if (failed) outcome.failed ??= failed;
      else outcome.taken.push(step);
    };
    // All have ended before an outage is passed on, or the next try would run a hook beside itself.
    const starts = steps.filter(isStartStep).map(take);
    await Promise.allSettled(starts);
    await Promise.all(starts);
    for (const step of steps.filter((each) => !isStartStep(each))) await take(step);
    await Promise.all([...turn.reached].map((member) => this.leaveAsFound(turn, member)));
    return outcome;
  }

  private async run({ scene, mandate, endMs, reached }: Turn, hook: pb.HookQuestion['hook']): Promise<void> {
    const { stack } = scene.desired;
    await this.mandates.check(mandate, rightsToRunHooks(stack));
    await converse(scene, hook, {
      ask: (question) => this.calls.hook(stackView(scene.stack), question),
      run: async (member, command) => {
        if (performance.now() > endMs)
          throw preconditionFailed('HOOK_FAILED', `The hooks took over ${turnLimitMs / 60_000} minutes.`);
        if (Object.values(command.env).flatMap(secretsIn).length > 0)
          await this.mandates.check(mandate, [rightTo('use', 'secret', stack)]);
        reached.add(member);
        return this.commands.run(member, command);
      },
    }).catch((error: unknown) => {
      // A command that was cut off because this process stops has not failed.
      this.background.signal.throwIfAborted();
      throw error;
    });
  }

  private async record({ scene }: Turn, events: CompositionEvent[]): Promise<void> {
    await this.resources.changeIfPresent(stackKind, scene.desired.stack, () => events);
  }

  /** Its snapshot then has what the hook did. If this fails, it falls asleep when it has been idle. */
  private async leaveAsFound({ scene }: Turn, found: pb.ActorRecord): Promise<void> {
    if (found.state !== pb.ActorState.SUSPENDED) return;
    const member = identityOf(found);
    const [stack, now] = await Promise.all([
      this.resources.find(stackKind, scene.desired.stack),
      this.resources.find(actorKind, member),
    ]);
    if (!stack || stacks.isDeleting(stack) || present(stack.status).awake || now?.keptAwake) return;
    await this.bus
      .call(pb.StackPartService.method.suspendMember, { member }, { signal: this.background.signal })
      .catch((error: unknown) => {
        if (!(error instanceof TorporError)) throw error;
      });
  }
}
