import type { Message } from '@bufbuild/protobuf';
import { Denial } from '#access';
import { TorporError } from '#errors';
import type { ApiCall } from '../transport/api-call.js';
import type { Rule, RuleContext } from './rule.js';

export const noRule = ({ method }: ApiCall): TorporError =>
  new TorporError({
    code: 'PERMISSION_DENIED',
    reason: 'NO_ACCESS_RULE',
    message: `No rule says who may call ${method.name}, so nobody may.`,
  });

/** Fails unless the caller has all that the rule asks for. */
export async function authorize(
  call: ApiCall,
  rule: Exclude<Rule, string>,
  request: Message,
  context: RuleContext,
): Promise<void> {
  const { access } = context;
  const needs = [await rule(request, context)].flat();
  if (needs.length === 0) throw noRule(call);
  for (const { filtered, ...permission } of needs) {
    if (!filtered) {
      await access.require(permission);
      continue;
    }
    call.scope = await access.scopeOf(permission.resource, permission.verb);
    if (call.scope.length === 0) throw new Denial(access.principal, permission);
  }
}
