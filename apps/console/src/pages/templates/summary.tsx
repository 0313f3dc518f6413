import type { ReactNode } from 'react';
import type { ActorTemplate } from '#protocol/public';
import { Badge } from '../../components/index.js';

export function GoldenBadge({ template }: { template: ActorTemplate }): ReactNode {
  const golden = template.status?.goldenSnapshotStatus;
  if (golden?.goldenTag) return <Badge tone="good">Ready</Badge>;
  if (golden?.errorMessage) return <Badge tone="bad">Failed</Badge>;
  return <Badge tone="busy">{golden?.takeGoldenSnapshotAt ? 'Warming' : 'Pending'}</Badge>;
}

export const limitsOf = ({ resources }: ActorTemplate): string =>
  (resources?.limits ?? [])
    .map(({ name, quantity }) => `${quantity} ${name === 'cpu' ? 'CPU' : name}`)
    .join(', ');
