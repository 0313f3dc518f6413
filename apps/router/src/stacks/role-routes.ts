import { Injectable } from '@nestjs/common';
import { existing, formatRef, isVisible, refOf, servingSpec, stackKind } from '#domain';
import { TorporError } from '#errors';
import { LogMirror, type View } from '#event-store';
import type { StackRecord, StackRole } from '#protocol';
import { Routes } from '../routes.js';
import type { RoleTarget, Target } from '../target.js';
import { Balancer, noMember } from './balancer.js';
import { seatsOfRole } from './seats.js';

type Finding = { stack?: StackRecord; role?: StackRole };

/** Turns a request to a role into one to a member, which is then admitted as any to that actor is. */
@Injectable()
export class RoleRoutes {
  constructor(
    private readonly mirror: LogMirror,
    private readonly routes: Routes,
    private readonly balancer: Balancer,
  ) {}

  /** Nothing is refused but by the log itself. */
  async reach<Result extends object>(
    target: RoleTarget,
    connect: (member: Target) => Promise<Result>,
  ): Promise<Result> {
    const { token, source, port, key } = target;
    let finding: Finding = {};
    for (const view of [this.mirror.recent(), this.mirror.current()]) {
      finding = await this.look(target, view);
      const { stack, role } = finding;
      if (!stack || !role) continue;
      const result = await this.balancer.reach(
        { seats: seatsOfRole(stack, role), key, view },
        ({ seat, actor }) => connect({ actor: refOf(actor.metadata), token, source, port, seat }),
      );
      if (result) return result;
    }
    throw await this.refusal(target, finding);
  }

  private async look({ stack: ref, role: name }: RoleTarget, view: View): Promise<Finding> {
    const stack = await view.find(stackKind, ref);
    if (!isVisible(stack)) return {};
    return { stack, role: servingSpec(stack).roles.find((role) => role.name === name) };
  }

  private async refusal(target: RoleTarget, { stack, role }: Finding): Promise<TorporError> {
    const { token, source, port } = target;
    const isPublic = role?.settings?.public === true && port === undefined;
    // First, so that a stranger cannot learn which stacks exist.
    await this.routes.admitWithoutActor({ actor: target.stack, token, source }, { isPublic });
    const { roles } = servingSpec(existing(stackKind, target.stack, stack));
    if (role) return noMember(`the role "${role.name}"`);
    return new TorporError({
      code: 'NOT_FOUND',
      reason: 'NO_SUCH_ROLE',
      message: `The stack "${formatRef(target.stack)}" has no role "${target.role}". Choose among: ${roles.map(({ name }) => name).join(', ')}.`,
    });
  }
}
