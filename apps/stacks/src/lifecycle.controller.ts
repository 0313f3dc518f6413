import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import pLimit from 'p-limit';
import {
  describe,
  desiredOf,
  identityOf,
  membersOf,
  present,
  presentSpec,
  recordedError,
  recordFailure,
  refOf,
  seatsOf,
  shortfallsOf,
  stackKind,
  stacks,
  stackView,
} from '#domain';
import { hasCode, hasReason } from '#errors';
import { Resources } from '#event-store';
import { Background, Bus, explained, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Operators } from './operators/registry.js';
import { afterWaiting } from './waiting.js';

const { resumeStack, suspendStack } = pb.StackService.method;
const { resumeMember, suspendMember } = pb.StackPartService.method;

const membersAtOnce = 16;
const rolloutWaitMs = 5 * 60_000;

const inOrder = (depths: Iterable<number>): number[] =>
  [...new Set(depths)].sort((one, other) => one - other);

/** Resumes and suspends all members. Each is safe to repeat, so a caller whose call broke off calls again. */
@Controller()
export class LifecycleController {
  constructor(
    private readonly resources: Resources,
    private readonly operators: Operators,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  @Handles(resumeStack)
  async resume(request: pb.ResumeStackRequest): Promise<Reply<typeof resumeStack>> {
    const stack = await this.settled(request);
    const spec = presentSpec(stack);
    const desired = desiredOf(stack);
    const seats = seatsOf(desired, await this.operators.observeMembers(desired));
    const problems: pb.ActorProblem[] = [];
    for (const depth of inOrder(desired.depths.values())) {
      const isDue = (role = ''): boolean => desired.depths.get(role) === depth;
      const due = seats.filter(({ wanted, actor }) => actor && isDue(wanted.place.role));
      const failed = await this.each(
        due.map(({ actor }) => present(actor)),
        resumeMember,
      );
      const running = due.filter(({ wanted }) => !failed.some(({ actor }) => actor?.name === wanted.name));
      const [shortfall] = shortfallsOf(
        spec,
        spec.roles.filter(({ name }) => isDue(name)),
        running,
      );
      if (shortfall) throw refusal('resume', stack, `of running members, ${shortfall}`, failed);
      problems.push(...failed);
    }
    return { stack: await this.setAwake(stack, true), problems };
  }

  @Handles(suspendStack)
  async suspend(request: pb.SuspendStackRequest): Promise<Reply<typeof suspendStack>> {
    const stack = await this.settled(request);
    // First, so that no recovery wakes a member behind this call.
    const view = await this.setAwake(stack, false);
    const desired = desiredOf(stack);
    const members = membersOf(desired, await this.operators.observeMembers(desired));
    const depthOf = ({ stack: link }: pb.ActorRecord): number => desired.depths.get(link?.role ?? '') ?? 0;
    for (const depth of inOrder(members.map(depthOf)).reverse()) {
      const due = members.filter((member) => depthOf(member) === depth);
      const failed = await this.each(due, suspendMember, isAtRest);
      if (failed.length > 0)
        throw refusal('suspend', stack, `${failed.length} of its members stayed awake`, failed);
    }
    return { stack: view };
  }

  /** A caller who has just applied it means the members that it is about to have. */
  private async settled(request: { stack?: pb.ObjectRef }): Promise<pb.StackRecord> {
    const stack = await afterWaiting(
      this.resources,
      await this.resources.get(stackKind, refOf(request.stack)),
      {
        isBusy: ({ status }) => status?.phase === pb.StackPhase.PROGRESSING,
        limitMs: rolloutWaitMs,
        signal: this.background.signal,
      },
    );
    stacks.checkNotDeleting(stack);
    return stack;
  }

  private async each(
    members: pb.ActorRecord[],
    method: typeof resumeMember | typeof suspendMember,
    isHarmless: (error: unknown) => boolean = () => false,
  ): Promise<pb.ActorProblem[]> {
    const limit = pLimit(membersAtOnce);
    const problems: pb.ActorProblem[] = [];
    const one = async (member: pb.ActorRecord): Promise<void> => {
      try {
        await this.bus.call(
          method as typeof resumeMember,
          { member: identityOf(member) },
          { signal: this.background.signal },
        );
      } catch (error) {
        if (isHarmless(error)) return;
        const failure = recordFailure(explained(error));
        problems.push(create(pb.ActorProblemSchema, { actor: refOf(member.metadata), failure }));
      }
    };
    await Promise.all(members.map((member) => limit(() => one(member))));
    return problems;
  }

  private async setAwake(stack: pb.StackRecord, awake: boolean): Promise<pb.Stack> {
    const { after } = await this.resources.change(stackKind, identityOf(stack), (now) =>
      stacks.setAwake(now, awake),
    );
    return stackView(present(after));
  }
}

const isAtRest = (error: unknown): boolean =>
  hasCode(error, 'NOT_FOUND') || hasReason(error, 'ACTOR_CRASHED', 'ACTOR_DELETING');

/** It has the code and reason of the first member that failed. */
function refusal(verb: string, stack: pb.StackRecord, why: string, [first]: pb.ActorProblem[]): Error {
  const cause = first?.failure ?? {
    code: 'FAILED_PRECONDITION',
    reason: 'MEMBERS_MISSING',
    message: stack.status?.message,
  };
  const message =
    `Cannot ${verb} the ${describe(stackKind, identityOf(stack))}: ${why}. ${cause.message}`.trim();
  return recordedError(
    create(pb.OperationFailureSchema, { code: cause.code, reason: cause.reason, message }),
  );
}
