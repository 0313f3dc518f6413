import type { Message } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { SingleFlight } from '#concurrency';
import {
  atespaceKind,
  atespaces,
  describe,
  fold,
  globalRef,
  goldenAtespace,
  type Identity,
  identityOf,
  type Kind,
  type Ownable,
  preconditionFailed,
  present,
  type Ref,
  type ResourceRecord,
  stackKind,
  stacks,
} from '#domain';
import { hasCode, TorporError } from '#errors';
import { currentPrincipal, systemPrincipal } from '#messaging';
import type { AtespaceRecord } from '#protocol';
import { Reactions } from './reactions.js';
import { Resources } from './resources.js';

export type ChildRules<State extends ResourceRecord, Event extends Message> = {
  kind: Kind<State, Event>;
  /** Confirms a pending resource, or undoes it if there is a refusal. */
  settle(state: State, refusal: TorporError | undefined): Event[];
  /** Checks the parents that it has beside its atespace. */
  refusalOfOtherParents?(state: State): Promise<TorporError | undefined>;
  /** Asked before the reservation, and again with the resource once it is pending. */
  refusalOfQuota?(atespace: AtespaceRecord, pending?: State): Promise<TorporError | undefined>;
};

/** Appends what `reserve` yields, which makes a pending resource, and sees that through. */
export type Creator<State, Event> = (
  ref: Ref,
  reserve: (current: State | undefined) => Event[],
) => Promise<State>;

/**
 * The child's half of the race with a parent's deletion: append as pending, read the parent again, then
 * confirm or undo. The parent closes before it looks for children, so one of the two sees the other.
 */
@Injectable()
export class Reservations {
  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
  ) {}

  /** Also settles, in the background, the reservations of a process that died. */
  creatorOf<State extends ResourceRecord, Event extends Message>(
    rules: ChildRules<State, Event>,
  ): Creator<State, Event> {
    const flights = new SingleFlight<State | TorporError>();
    const settle = (pending: State): Promise<State | TorporError> =>
      flights.run(identityOf(pending).uid, () => this.settle(rules, pending));

    this.reactions.add({
      name: `settle-${rules.kind.name}-reservations`,
      kind: rules.kind,
      when: ({ state }) => state?.pending === true,
      run: ({ state }) => settle(present(state)),
    });

    return async (ref, reserve) => {
      if (ref.atespace === goldenAtespace && currentPrincipal() !== systemPrincipal) throw reserved();
      // A first look, so that a create that is bound to fail stores nothing.
      const refusal = await this.refusalOfAtespace(rules, ref);
      // A name that is taken says more than a quota, and lets a caller repeat a create that did succeed.
      const isTaken = hasCode(refusal, 'RESOURCE_EXHAUSTED') && (await this.resources.find(rules.kind, ref));
      if (refusal && !isTaken) throw refusal;
      const { after } = await this.resources.execute(rules.kind, ref, reserve);
      const settled = await settle(present(after));
      if (settled instanceof TorporError) throw settled;
      return settled;
    };
  }

  private async settle<State extends ResourceRecord, Event extends Message>(
    rules: ChildRules<State, Event>,
    pending: State,
  ): Promise<State | TorporError> {
    const identity = identityOf(pending);
    const refusal =
      (await this.refusalOfAtespace(rules, identity, pending)) ??
      (await this.refusalOfStack(pending)) ??
      (await rules.refusalOfOtherParents?.(pending));
    const after = await this.resources.changeIfPresent(rules.kind, identity, (state) =>
      rules.settle(state, refusal),
    );
    if (!after) return refusal ?? undone(rules.kind, identity);
    const { version, createTime } = present(after.metadata);
    if (version === 1n) return after;
    // Another replica confirmed it, and somebody has changed it since. The caller is told what it created.
    return present(fold(rules.kind, pending, rules.settle(pending, undefined), present(createTime)));
  }

  /** For a child that has no pending state. */
  async refusalOfChildIn(atespace: string): Promise<TorporError | undefined> {
    return atespaces.refusalOfChild(atespace, await this.resources.find(atespaceKind, globalRef(atespace)));
  }

  private async refusalOfStack(pending: Ownable): Promise<TorporError | undefined> {
    if (!pending.stack) return undefined;
    const { name, uid } = pending.stack;
    return stacks.refusalOfPart(await this.resources.find(stackKind, { ...identityOf(pending), name, uid }));
  }

  private async refusalOfAtespace<State extends ResourceRecord, Event extends Message>(
    rules: ChildRules<State, Event>,
    { atespace: name }: Ref,
    pending?: State,
  ): Promise<TorporError | undefined> {
    const atespace = await this.resources.find(atespaceKind, globalRef(name));
    return atespaces.refusalOfChild(name, atespace) ?? rules.refusalOfQuota?.(present(atespace), pending);
  }
}

const undone = (kind: { name: string }, identity: Identity): TorporError =>
  new TorporError({
    code: 'ABORTED',
    reason: 'CREATION_UNDONE',
    message: `The ${describe(kind, identity)} was not created, since something it needs was being deleted. Try again.`,
  });

const reserved = (): TorporError =>
  preconditionFailed('ATESPACE_RESERVED', `The atespace ${goldenAtespace} is Torpor's own. Choose another.`);
