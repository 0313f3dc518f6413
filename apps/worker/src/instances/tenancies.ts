import { create } from '@bufbuild/protobuf';
import { type Tenancy, TenancySchema } from '#protocol';
import type { Instance } from './instance.js';

/** How much of a worker each atespace has, and how much of that it will not give up. */
export function tenanciesOf(instances: Instance[]): Tenancy[] {
  const byAtespace = new Map<string, Tenancy>();
  for (const { actor, phase, policy, activity } of instances) {
    const tenancy = byAtespace.get(actor.atespace) ?? create(TenancySchema, { atespace: actor.atespace });
    byAtespace.set(actor.atespace, tenancy);
    tenancy.hosted++;
    if (phase !== 'starting' && phase !== 'running') continue;
    if (!policy.evictable) tenancy.staying++;
    else if (activity.requestCount > 0 && !activity.canYield) tenancy.serving++;
  }
  return [...byAtespace.values()];
}
