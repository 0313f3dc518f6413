import { hash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { hasStarted } from '#domain';
import { hasCode, hasReason, TorporError } from '#errors';
import type { View } from '#event-store';
import { type ActorRecord, ActorState } from '#protocol';
import { RoleTraffic } from './role-traffic.js';
import { keyOfSeat, memberIn, type Seat } from './seats.js';

/** A member that is asked for by its own name need not have passed its start-up hook, which may call it. */
export type Choice = { seats: Seat[]; key: string | undefined; view: View; isByName?: boolean };

export type Member = { seat: Seat; actor: ActorRecord };

const mostTries = 3;
const remembered = { max: 50_000 };
/** For so long a member that was found unfit comes last, which spares each request a look at it. */
const unfitMs = 1000;

const isFit = ({ state, hold }: ActorRecord): boolean =>
  state !== ActorState.CRASHED && state !== ActorState.DELETING && !hold;

const isBeingReplaced = ({ stack, name }: Seat): boolean =>
  stack.replacements.some(({ member }) => member?.name === name);

const cannotWake = (error: unknown): boolean =>
  hasCode(error, 'NOT_FOUND') || hasReason(error, 'ACTOR_CRASHED', 'ACTOR_HELD');

/** A key stays with such a member, which has its state and may be back in a moment. */
const isOutOfReach = (error: unknown): boolean =>
  hasReason(error, 'PORT_CLOSED', 'WORKER_UNREACHABLE', 'LEASE_IN_DOUBT', 'CANNOT_MOUNT');

/** Rendezvous hashing: every router agrees, and a member that comes or goes moves only its own keys. */
function affinity(keyHash: number, { replica, index }: Seat): number {
  let mixed = keyHash ^ Math.imul(replica * 1024 + index + 1, 0x9e3779b1);
  mixed = Math.imul(mixed ^ (mixed >>> 16), 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return (mixed ^ (mixed >>> 16)) >>> 0;
}

export const noMember = (what: string): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'NO_MEMBER',
    message: `No member of ${what} is ready now. \`torpor rollout status\` shows how far its stack is.`,
  });

/** Chooses among the members of a role. */
@Injectable()
export class Balancer {
  private readonly unfit = new LRUCache<string, true>({ ...remembered, ttl: unfitMs });
  private readonly lastTurns = new LRUCache<string, number>(remembered);
  private turns = 0;

  constructor(private readonly traffic: RoleTraffic) {}

  /** Gives what `connect` makes of the first member that it reaches. Undefined if there is no member to try. */
  async reach<Result>(
    choice: Choice,
    connect: (member: Member) => Promise<Result>,
  ): Promise<Result | undefined> {
    const failures: unknown[] = [];
    for await (const member of this.candidates(choice)) {
      try {
        return await connect(member);
      } catch (error) {
        if (!cannotWake(error) && (choice.key !== undefined || !isOutOfReach(error))) throw error;
        if (failures.push(error) === mostTries) break;
      }
    }
    if (failures.length > 0) throw failures[0];
    return undefined;
  }

  /** If none is fit, one that is not: its wake says why, or finds it recovered. */
  private async *candidates(choice: Choice): AsyncGenerator<Member> {
    let lastResort: Member | undefined;
    let anyIsFit = false;
    for (const seat of this.ranked(choice)) {
      if (choice.key === undefined) this.lastTurns.set(keyOfSeat(seat), ++this.turns);
      const actor = await memberIn(seat, choice.view);
      const isOpen = actor && (choice.isByName || hasStarted(seat.stack, actor));
      if (isOpen && isFit(actor)) {
        anyIsFit = true;
        this.unfit.delete(keyOfSeat(seat));
        yield { seat, actor };
      } else {
        this.unfit.set(keyOfSeat(seat), true);
        if (isOpen) lastResort ??= { seat, actor };
      }
    }
    if (lastResort && !anyIsFit) yield lastResort;
  }

  private ranked({ seats, key }: Choice): Seat[] {
    const keyHash = key === undefined ? undefined : hash('sha256', key, 'buffer').readUInt32BE();
    const drawbacksOf = (seat: Seat): number[] => [
      Number(this.unfit.has(keyOfSeat(seat))),
      ...(keyHash === undefined
        ? [
            Number(isBeingReplaced(seat)),
            this.traffic.inFlight(seat),
            this.lastTurns.peek(keyOfSeat(seat)) ?? 0,
          ]
        : [affinity(keyHash, seat)]),
    ];
    return seats
      .map((seat) => ({ seat, drawbacks: drawbacksOf(seat) }))
      .sort((one, other) => compare(one.drawbacks, other.drawbacks))
      .map(({ seat }) => seat);
  }
}

const compare = (one: number[], other: number[]): number =>
  one.reduce((order, value, at) => order || value - (other[at] ?? 0), 0);
