import { History, type LucideIcon, Moon, Pause, TriangleAlert, Zap } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { actorPath } from '../../addresses.js';
import { Ago, Empty, type Tone } from '../../components/index.js';
import { formatMs, formatRef } from '../../format.js';
import type { Happening } from './activity.js';

const looks: Record<Happening['what'], [Tone, LucideIcon]> = {
  woke: ['good', Zap],
  slept: ['asleep', Moon],
  paused: ['asleep', Pause],
  crashed: ['bad', TriangleAlert],
};

export function Happenings({ happenings }: { happenings: Happening[] }): ReactNode {
  if (happenings.length === 0)
    return (
      <Empty icon={History} title="All is quiet">
        Actors appear here as they wake and sleep.
      </Empty>
    );
  return (
    <ol className="happenings">
      {happenings.map(({ sequence, time, actor, what, tookMs }) => {
        const [tone, Icon] = looks[what];
        return (
          <li key={`${sequence} ${what}`} className={`tone-${tone}`}>
            <Icon size={14} aria-hidden />
            <Link href={actorPath(actor)}>{formatRef(actor)}</Link>{' '}
            <span>{tookMs === undefined ? what : `${what} in ${formatMs(tookMs)}`}</span> <Ago time={time} />
          </li>
        );
      })}
    </ol>
  );
}
