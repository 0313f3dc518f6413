import { present } from '#domain';
import type * as pb from '#protocol';
import type { Violation } from './violations.js';

export function* badAutoscaling({ roles, scalingGroups }: pb.Stack): Generator<Violation> {
  for (const [field, items] of Object.entries({ roles, scaling_groups: scalingGroups })) {
    for (const [index, { name, replicas, autoscale }] of items.entries()) {
      if (!autoscale) continue;
      const path = `${field}[${index}]`;
      if (replicas === 0) {
        const cause =
          'must be at least 1 with autoscale, since only a member can get a request. A sleeper takes no room';
        yield { path: `${path}.replicas`, cause };
      }
      if (autoscale.maxReplicas > 0 && autoscale.maxReplicas < present(replicas))
        yield {
          path: `${path}.autoscale.max_replicas`,
          cause: 'must not be below replicas, which is the minimum',
        };
      if (items === roles && scalingGroups.some((group) => group.roles.includes(name)))
        yield {
          path: `${path}.autoscale`,
          cause: 'belongs on its scaling group, in ratio with which the role grows',
        };
    }
  }
}
