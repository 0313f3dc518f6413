import { Controller } from '@nestjs/common';
import {
  beginTransition,
  describe,
  identityOf,
  present,
  type Ref,
  recordedError,
  refOf,
  stackKind,
  stackView,
  transitionUnderWay,
} from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Background, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { afterWaiting } from '../waiting.js';
import { Crews } from './crews.js';

const { resumeStack, suspendStack } = pb.StackService.method;

/** Together within the limit of a call. */
const turnWaitMs = 4 * 60_000;
const endWaitMs = 5 * 60_000;

const nameOf = (awake: boolean): string => (awake ? 'resume' : 'suspend');

/** Begins a resume or a suspend of all members, or joins the same one under way, and returns when that has ended. */
@Controller()
export class LifecycleController {
  constructor(
    private readonly resources: Resources,
    private readonly crews: Crews,
    private readonly background: Background,
  ) {}

  @Handles(resumeStack)
  resume({ stack }: pb.ResumeStackRequest): Promise<Reply<typeof resumeStack>> {
    return this.pursue(refOf(stack), true);
  }

  @Handles(suspendStack)
  async suspend(request: pb.SuspendStackRequest): Promise<Reply<typeof suspendStack>> {
    const { stack } = await this.pursue(refOf(request.stack), false);
    return { stack };
  }

  private async pursue(ref: Ref, awake: boolean): Promise<{ stack: pb.Stack; problems: pb.ActorProblem[] }> {
    const begun = await this.begin(await this.resources.get(stackKind, ref), awake);
    const { number } = present(begun.transition);
    const isBusy = ({ transition }: pb.StackRecord): boolean => transition?.number === number;
    const stack = await afterWaiting(this.resources, begun, {
      isBusy,
      limitMs: endWaitMs,
      signal: this.background.signal,
    });
    const subject = `The ${nameOf(awake)} of the ${describe(stackKind, ref)}`;
    if (isBusy(stack)) {
      const message = `${subject} has not ended after ${endWaitMs / 60_000} minutes. It goes on in the background.`;
      throw new TorporError({ code: 'DEADLINE_EXCEEDED', reason: 'CALL_TOO_LONG', message });
    }
    const outcome = stack.transitionOutcome;
    if (outcome?.number !== number) throw overtaken(`${subject} was followed at once by another caller's.`);
    if (outcome.failure) throw recordedError(outcome.failure);
    return { stack: stackView(stack), problems: outcome.problems };
  }

  /** A caller who has just applied the stack means the members that it is about to have. */
  private async begin(first: pb.StackRecord, awake: boolean): Promise<pb.StackRecord> {
    const isBusy = (stack: pb.StackRecord): boolean =>
      stack.status?.phase === pb.StackPhase.PROGRESSING ||
      transitionUnderWay(stack, Date.now())?.awake === !awake;
    const giveUpAt = performance.now() + turnWaitMs;
    for (let stack = first; ; ) {
      const limitMs = giveUpAt - performance.now();
      stack = await afterWaiting(this.resources, stack, { isBusy, limitMs, signal: this.background.signal });
      const members = await this.crews.membersOf(stack);
      const keptAwake = members.filter((member) => member.keptAwake).map((member) => identityOf(member).name);
      const { after } = await this.resources.change(stackKind, identityOf(stack), (now) =>
        beginTransition(now, { awake, keptAwake, nowMs: Date.now() }),
      );
      stack = present(after);
      if (stack.transition?.awake === awake) return stack;
      if (performance.now() >= giveUpAt)
        throw overtaken(`A ${nameOf(!awake)} of the ${describe(stackKind, identityOf(stack))} is under way.`);
    }
  }
}

const overtaken = (why: string): TorporError =>
  new TorporError({ code: 'ABORTED', reason: 'INTERRUPTED', message: `${why} Try again.` });
