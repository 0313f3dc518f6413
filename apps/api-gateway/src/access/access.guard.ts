import { create } from '@bufbuild/protobuf';
import { type CanActivate, type ExecutionContext, Injectable } from '@nestjs/common';
import { Denial } from '#access';
import type { Access } from '#authentication';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Catalog } from '#projections';
import { admitted } from '../admission.pipe.js';
import type { ApiCall } from '../transport/api-call.js';
import { Callers } from './callers.js';
import type { Need } from './rule.js';
import { rules } from './rules/index.js';

/** Lets a call through only if its caller meets its method's rule. */
@Injectable()
export class AccessGuard implements CanActivate {
  constructor(
    private readonly callers: Callers,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const call = context.switchToRpc().getContext<ApiCall>();
    const rule = rules.get(call.method);
    if (!rule) throw noRule(call);
    if (rule === 'no credential') this.callers.admitAnonymous(call);
    else if (rule === 'node agent') await this.callers.identifyNodeAgent(call);
    else {
      const access = await this.callers.identifyUser(call);
      if (rule === 'any user') return true;
      const { first = create(call.method.input) } = await admitted(context.switchToRpc().getData());
      const needs = await rule(first, { access, resources: this.resources, catalog: this.catalog });
      if (needs !== 'any user') await meet(call, access, [needs].flat());
    }
    return true;
  }
}

async function meet(call: ApiCall, access: Access, needs: Need[]): Promise<void> {
  if (needs.length === 0) throw noRule(call);
  call.needs = needs;
  for (const { filtered, ...permission } of needs) {
    if (filtered) {
      call.scope = await access.scopeOf(permission.resource, permission.verb);
      if (call.scope.length === 0) throw new Denial(access.principal, permission);
    } else await access.require(permission);
  }
}

const noRule = ({ method }: ApiCall): TorporError =>
  new TorporError({
    code: 'PERMISSION_DENIED',
    reason: 'NO_ACCESS_RULE',
    message: `No rule says who may call ${method.name}, so nobody may.`,
  });
