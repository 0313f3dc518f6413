import { Controller } from '@nestjs/common';
import pLimit from 'p-limit';
import { actorKind, actors, atespaceKind, describe, globalRef, present, stackKind } from '#domain';
import { hasReason, TorporError } from '#errors';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { GoldenPins } from '../golden/golden-pins.js';
import { IdlePolicies } from '../lifecycle/idle-policies.js';
import { placeRequestOf, type Wish } from '../lifecycle/place-request.js';
import { WakeQuotas } from '../quotas/wake-quotas.js';
import { Bindings } from '../volumes/bindings.js';

const { reserveGang } = pb.GangService.method;

type Candidate = { wish: Wish; whenFull?: TorporError };

const membersAtOnce = 16;

/** Asks for a gang's room as its members' wakes would, so that each wake then finds room that it can use. */
@Controller()
export class GangsController {
  constructor(
    private readonly resources: Resources,
    private readonly policies: IdlePolicies,
    private readonly goldenPins: GoldenPins,
    private readonly bindings: Bindings,
    private readonly quotas: WakeQuotas,
    private readonly bus: Bus,
  ) {}

  @Handles(reserveGang)
  async reserve(request: pb.ReserveGangRequest): Promise<Reply<typeof reserveGang>> {
    const stack = present(request.stack);
    const payer = await this.resources.find(atespaceKind, globalRef(stack.atespace));
    const limit = pLimit(membersAtOnce);
    const roles = await Promise.all(
      request.roles.map(async (role) => {
        const outcomes = await Promise.all(
          role.members.map((member) => limit(() => this.candidateOf(member, payer).catch(asObstacle))),
        );
        const candidates = outcomes.filter((each): each is Candidate => !(each instanceof TorporError));
        const obstacle = outcomes.find((each) => each instanceof TorporError);
        if (obstacle && candidates.length < role.minimum)
          throw tooFew(stack, role, candidates.length, obstacle);
        return { role, candidates };
      }),
    );
    const all = roles.flatMap(({ candidates }) => candidates);
    const demands = roles.map(({ role: { description, minimum }, candidates }) => ({
      description,
      minimum,
      members: candidates.map(({ wish }) => wish),
    }));
    const runningLimit = all.find(({ wish }) => wish.runningLimit !== undefined)?.wish.runningLimit;
    const { actorUids } = await this.bus
      .call(pb.ReservationService.method.reserveRoom, { stack, roles: demands, runningLimit })
      .catch((error: unknown) => {
        throw (
          (hasReason(error, 'QUOTA_RUNNING_ACTORS') && all.find(({ whenFull }) => whenFull)?.whenFull) ||
          error
        );
      });
    return { actorUids };
  }

  /** Throws what would keep the member from waking, however much room there were. */
  private async candidateOf(
    member: pb.ActorIdentity,
    payer: pb.AtespaceRecord | undefined,
  ): Promise<Candidate> {
    const actor = await this.resources.get(actorKind, member);
    if (actor.state === pb.ActorState.CRASHED || actor.state === pb.ActorState.DELETING)
      throw actors.wrongState('resume', actor);
    if (!actors.isAsleep(actor)) return { wish: placeRequestOf(actor, undefined) };
    actors.checkNotHeld('resume', actor, payer);
    const { running, whenFull } = this.quotas.allowanceOf(actor, pb.WakeCause.COMMAND, payer);
    await this.goldenPins.ensure(actor, await this.policies.templateOf(actor));
    const wish = placeRequestOf(actor, running);
    const pin = await this.bindings.prepare(actor);
    if (pin) wish.requirements.worker = pin.worker;
    return { wish, whenFull };
  }
}

function asObstacle(error: unknown): TorporError {
  if (error instanceof TorporError) return error;
  throw error;
}

const tooFew = (
  stack: pb.ResourceMetadata,
  role: pb.GangRole,
  count: number,
  cause: TorporError,
): TorporError =>
  new TorporError({
    code: cause.code,
    reason: cause.reason,
    message:
      `Cannot resume the ${describe(stackKind, stack)}: ${count} of the ${role.minimum} members that ` +
      `${role.description} needs can wake. ${cause.message}`,
  });
