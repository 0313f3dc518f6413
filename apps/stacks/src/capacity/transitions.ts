import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { SingleFlight } from '#concurrency';
import { endTransition, identityOf, present, stackKind, stacks, type TransitionEnd } from '#domain';
import { TorporError } from '#errors';
import { Reactions, Resources } from '#event-store';
import { Background, explained } from '#messaging';
import type { StackRecord, StackTransition } from '#protocol';
import { Crews, refusal } from './crews.js';
import { GangStarts } from './gang-starts.js';

const beginning = /^torpor\.v1\.Stack(Resume|Suspend)Started$/;

/**
 * Carries out resumes and suspends of whole stacks. The event that begins one stays unacknowledged until it ends, so
 * if this process dies another finishes it, and no stack stays half awake on room that another needs.
 */
@Injectable()
export class Transitions implements OnApplicationBootstrap {
  private readonly flights = new SingleFlight<void>();

  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly crews: Crews,
    private readonly gangs: GangStarts,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'resume-and-suspend-stacks',
      kind: stackKind,
      when: ({ events }) => events.some(({ $typeName }) => beginning.test($typeName)),
      run: ({ state }) => this.run(present(state), present(state?.transition)),
    });
  }

  private run(started: StackRecord, transition: StackTransition): Promise<void> {
    const identity = identityOf(started);
    return this.flights.run(`${identity.uid}/${transition.number}`, async () => {
      const stack = await this.ifUnderWay(started);
      if (!stack) return;
      const end = await (transition.awake ? this.resume(stack) : this.suspend(stack));
      await this.resources.changeIfPresent(stackKind, identity, (now) => endTransition(now, transition, end));
    });
  }

  private async ifUnderWay(seen: StackRecord): Promise<StackRecord | undefined> {
    const stack = await this.resources.find(stackKind, identityOf(seen));
    return stack?.transition?.number === seen.transition?.number ? stack : undefined;
  }

  private async resume(stack: StackRecord): Promise<TransitionEnd> {
    const check = async (): Promise<void> => {
      const now = await this.ifUnderWay(stack);
      if (!now)
        throw new TorporError({ code: 'ABORTED', reason: 'INTERRUPTED', message: 'The resume has ended.' });
      stacks.checkNotDeleting(now);
    };
    try {
      await check();
      return { problems: await this.gangs.start(stack, check) };
    } catch (error) {
      this.background.signal.throwIfAborted();
      const { code, reason, message } = explained(error);
      return { failure: { code, reason, message: `${message} ${await this.undo(stack)}`.trim() } };
    }
  }

  /** Part of a gang is of no use, and may stand in another's way. Says what it did. */
  private async undo(seen: StackRecord): Promise<string> {
    const stack = await this.ifUnderWay(seen);
    if (!stack || stacks.isDeleting(stack)) return '';
    const before = new Set(stack.transition?.keptAwake);
    const members = await this.crews.membersOf(stack);
    const resumed = members.filter((member) => member.keptAwake && !before.has(identityOf(member).name));
    if (resumed.length === 0) return '';
    const failed = await this.crews.suspend(stack, resumed);
    return failed.length > 0
      ? 'Some members that had started are still awake. Suspend the stack.'
      : 'The members that had started are suspended again.';
  }

  private async suspend(stack: StackRecord): Promise<TransitionEnd> {
    const failed = await this.crews.suspend(stack, await this.crews.membersOf(stack));
    return {
      failure: failed[0] && refusal('suspend', stack, `${failed.length} of its members stayed awake`, failed),
    };
  }
}
