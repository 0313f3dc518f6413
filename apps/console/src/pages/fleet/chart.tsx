import type { ReactNode } from 'react';

export type Point = { time: number; value: number };

type Props = {
  /** Says in words what it shows. */
  label: string;
  /** `dots` are single events. `steps` is a level that holds until its next point. */
  form: 'dots' | 'steps';
  /** Oldest first. */
  points: Point[];
  now: number;
  /** The top is a round number of these. */
  unit?: number;
  format(value: number): string;
};

const size = 1000;
const minuteMs = 60_000;
const spansInMinutes = [1, 2, 4, 6, 10];

function roundedUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

const formatSpan = (ms: number): string => (ms < minuteMs ? `${ms / 1000} s` : `${ms / minuteMs} min`);

/** The drawing stretches to its box, so its labels are HTML and its strokes do not scale. */
export function Chart({ label, form, points, now, unit = 1, format }: Props): ReactNode {
  const ageMs = now - (points[0]?.time ?? now);
  const spanMs = (spansInMinutes.find((minutes) => minutes * minuteMs >= ageMs) ?? 10) * minuteMs;
  const top = roundedUp(Math.max(0, ...points.map(({ value }) => value * 1.05)) / unit) * unit;
  const places = points.map(({ time, value }) => ({
    x: Math.round(size * Math.min(1, Math.max(0, 1 - (now - time) / spanMs))),
    y: Math.round(size * (1 - value / top)),
  }));
  const [first] = places;
  const steps = first && `M${first.x} ${first.y}${places.map(({ x, y }) => `H${x}V${y}`).join('')}H${size}`;
  return (
    <figure className={`chart tone-${form === 'dots' ? 'good' : 'asleep'}`} role="img" aria-label={label}>
      <div className="chart-values">
        <span>{format(top)}</span>
        <span>{format(top / 2)}</span>
        <span>0</span>
      </div>
      <svg viewBox={`0 0 ${size} ${size}`} preserveAspectRatio="none" aria-hidden>
        <path className="rules" d={`M0 0H${size}M0 ${size / 2}H${size}M0 ${size}H${size}`} />
        {form === 'dots' && <path className="dots" d={places.map(({ x, y }) => `M${x} ${y}h0`).join('')} />}
        {form === 'steps' && first && (
          <>
            <path className="area" d={`${steps}V${size}H${first.x}Z`} />
            <path className="line" d={steps} />
          </>
        )}
      </svg>
      <div className="chart-times">
        <span>{formatSpan(spanMs)} ago</span>
        <span>{formatSpan(spanMs / 2)} ago</span>
        <span>now</span>
      </div>
    </figure>
  );
}
