import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import {
  describe,
  desiredOf,
  type Identity,
  identityOf,
  membersOf,
  recordedError,
  recordFailure,
  refOf,
  type Squad,
  seatsOf,
  squadsOf,
  stackKind,
} from '#domain';
import { hasCode, hasReason, type TorporError } from '#errors';
import { Background, Bus, explained } from '#messaging';
import * as pb from '#protocol';
import { Operators } from '../operators/registry.js';

const { resumeMember, suspendMember } = pb.StackPartService.method;

const membersAtOnce = 16;

export const inOrder = (depths: number[]): number[] => [...new Set(depths)].sort((one, other) => one - other);

/** It has the code and reason of the first member that failed. */
export function refusal(
  verb: string,
  stack: pb.StackRecord,
  why: string,
  [first]: pb.ActorProblem[],
): TorporError {
  const {
    code,
    reason,
    message: cause,
  } = first?.failure ?? {
    code: 'FAILED_PRECONDITION',
    reason: 'MEMBERS_MISSING',
    message: stack.status?.message,
  };
  const message = `Cannot ${verb} the ${describe(stackKind, identityOf(stack))}: ${why}. ${cause}`.trim();
  return recordedError(create(pb.OperationFailureSchema, { code, reason, message }));
}

const isAtRest = (error: unknown): boolean =>
  hasCode(error, 'NOT_FOUND') || hasReason(error, 'ACTOR_CRASHED', 'ACTOR_DELETING');

/** Finds, resumes and suspends a stack's members. */
@Injectable()
export class Crews {
  constructor(
    private readonly operators: Operators,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  async squadsOf(stack: pb.StackRecord): Promise<Squad[]> {
    const desired = desiredOf(stack);
    return squadsOf(stack, desired, seatsOf(desired, await this.operators.observeMembers(desired)));
  }

  /** Also those that it no longer wants. */
  async membersOf(stack: pb.StackRecord): Promise<pb.ActorRecord[]> {
    const desired = desiredOf(stack);
    return membersOf(desired, await this.operators.observeMembers(desired));
  }

  /** Gives those that failed. */
  resume(members: pb.ActorRecord[]): Promise<pb.ActorProblem[]> {
    return this.each(members, (member, signal) => this.bus.call(resumeMember, { member }, { signal }));
  }

  /** Each role before those that it starts after. It stops at one that stays awake, since that needs them. */
  async suspend(stack: pb.StackRecord, members: pb.ActorRecord[]): Promise<pb.ActorProblem[]> {
    const { depths } = desiredOf(stack);
    const depthOf = ({ stack: link }: pb.ActorRecord): number => depths.get(link?.role ?? '') ?? 0;
    for (const depth of inOrder(members.map(depthOf)).reverse()) {
      const failed = await this.each(
        members.filter((member) => depthOf(member) === depth),
        (member, signal) =>
          this.bus.call(suspendMember, { member }, { signal }).catch((error: unknown) => {
            if (!isAtRest(error)) throw error;
          }),
      );
      if (failed.length > 0) return failed;
    }
    return [];
  }

  private async each(
    members: pb.ActorRecord[],
    act: (member: Identity, signal: AbortSignal) => Promise<unknown>,
  ): Promise<pb.ActorProblem[]> {
    const { signal } = this.background;
    const limit = pLimit(membersAtOnce);
    const one = (member: pb.ActorRecord): Promise<pb.ActorProblem[]> =>
      act(identityOf(member), signal).then(
        () => [],
        (error: unknown) => [
          create(pb.ActorProblemSchema, {
            actor: refOf(member.metadata),
            failure: recordFailure(explained(error)),
          }),
        ],
      );
    const problems = await Promise.all(members.map((member) => limit(() => one(member))));
    signal.throwIfAborted();
    return problems.flat();
  }
}
