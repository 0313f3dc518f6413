import type { ReactNode } from 'react';
import { type Stack, StackPhase } from '#protocol/public';
import { Badge, type Tone } from '../../components/index.js';
import { sentenceCase } from '../../format.js';
import './stacks.css';

const tones: Partial<Record<StackPhase, Tone>> = {
  [StackPhase.READY]: 'good',
  [StackPhase.DEGRADED]: 'bad',
  [StackPhase.HALTED]: 'bad',
};

export const phaseToneOf = ({ status }: Stack): Tone =>
  tones[status?.phase ?? StackPhase.UNSPECIFIED] ?? 'busy';

export function PhaseBadge({ stack }: { stack: Stack }): ReactNode {
  return (
    <Badge tone={phaseToneOf(stack)}>{sentenceCase(StackPhase[stack.status?.phase ?? 0] ?? 'UNKNOWN')}</Badge>
  );
}

export const membersOf = ({ status }: Stack, which: 'wanted' | 'updated' | 'available'): number =>
  (status?.roles ?? []).reduce((sum, role) => sum + role[which], 0);

type Props = { label: string; done: number; total: number; tone: Tone };

export function Progress({ label, done, total, tone }: Props): ReactNode {
  return (
    <span className={`rollout tone-${tone}`}>
      <progress aria-label={label} value={done} max={total || 1} />
      <span>{`${done} of ${total}`}</span>
    </span>
  );
}

/** How many members are as the latest revision says. */
export function Rollout({ stack }: { stack: Stack }): ReactNode {
  return (
    <Progress
      label="Members up to date"
      done={membersOf(stack, 'updated')}
      total={membersOf(stack, 'wanted')}
      tone={phaseToneOf(stack)}
    />
  );
}
