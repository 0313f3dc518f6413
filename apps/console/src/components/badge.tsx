import type { ReactNode } from 'react';
import { ActorState } from '#protocol/public';
import { sentenceCase } from '../format.js';

export type Tone = 'good' | 'busy' | 'asleep' | 'bad' | 'plain';

export function Badge({ tone = 'plain', children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge tone-${tone}`}>{children}</span>;
}

const restingTones: Partial<Record<ActorState, Tone>> = {
  [ActorState.UNSPECIFIED]: 'plain',
  [ActorState.RUNNING]: 'good',
  [ActorState.SUSPENDED]: 'asleep',
  [ActorState.PAUSED]: 'asleep',
  [ActorState.CRASHED]: 'bad',
};

export const toneOf = (state: ActorState): Tone => restingTones[state] ?? 'busy';

export const stateName = (state: ActorState): string => sentenceCase(ActorState[state] ?? 'UNKNOWN');

export function StateBadge({ state = ActorState.UNSPECIFIED }: { state?: ActorState }): ReactNode {
  return <Badge tone={toneOf(state)}>{stateName(state)}</Badge>;
}

export function Labels({ labels }: { labels: Record<string, string> }): ReactNode {
  if (Object.keys(labels).length === 0) return null;
  return (
    <span className="labels">
      {Object.entries(labels).map(([key, value]) => (
        <code key={key}>{`${key}=${value}`}</code>
      ))}
    </span>
  );
}
