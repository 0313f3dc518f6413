import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { ActorCount } from '#protocol/public';
import { formatBytes, formatCount, formatMs, plural } from '../../format.js';
import { percentile, type Wake } from './activity.js';

function Figure({ name, value, children }: { name: string; value?: string; children: ReactNode }): ReactNode {
  return (
    <section className="card figure" aria-label={name}>
      <h2>{name}</h2>
      <strong>{value ?? '–'}</strong>
      <p>{children}</p>
    </section>
  );
}

/** Each is absent until it has loaded, and for a user who may not see it. */
type Props = { count?: ActorCount; awake?: number; slots?: number; wakes?: Wake[] };

export function Figures({ count, awake, slots, wakes }: Props): ReactNode {
  const { SUSPENDED: suspended = 0, PAUSED: paused = 0, CRASHED: crashed = 0 } = count?.byState ?? {};
  const [median, tail] = [50, 99].map((percent) => percentile(wakes ?? [], percent));
  return (
    <div className="figures">
      <Figure name="Actors" value={count && formatCount(count.total)}>
        {count && `${formatCount(suspended + paused)} asleep`}
        {crashed > 0 && (
          <>
            , <Link href="/actors?state=CRASHED">{formatCount(crashed)} crashed</Link>
          </>
        )}
      </Figure>
      <Figure name="Awake" value={awake === undefined ? undefined : formatCount(awake)}>
        {slots !== undefined && `on ${plural(slots, 'slot')}`}
      </Figure>
      <Figure name="Median wake" value={median === undefined ? undefined : formatMs(median)}>
        {wakes &&
          (tail === undefined
            ? 'no recent wake'
            : `p99 ${formatMs(tail)}, of ${plural(wakes.length, 'wake')}`)}
      </Figure>
      <Figure name="Memory saved" value={count && formatBytes(count.savedMemoryBytes)}>
        in snapshots, off the workers
      </Figure>
    </div>
  );
}
