import { Timer } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import { useChanges } from '../../api/changes.js';
import { Empty, useNow } from '../../components/index.js';
import { formatBytes, formatMs, plural } from '../../format.js';
import { percentile, type Wake, windowMs } from './activity.js';
import { Chart, type Point } from './chart.js';

export function LatencyChart({ wakes }: { wakes: Wake[] }): ReactNode {
  const now = useNow();
  if (wakes.length === 0)
    return (
      <Empty icon={Timer} title="No wake in the last 10 minutes">
        Send an actor a request, or resume one.
      </Empty>
    );
  const summary = `${plural(wakes.length, 'wake')}, the slowest in ${formatMs(percentile(wakes, 100) ?? 0)}`;
  const points = wakes.map(({ time, tookMs }) => ({ time, value: tookMs }));
  return <Chart form="dots" label={summary} points={points} now={now} format={formatMs} />;
}

/** Drops what has left the window, but for the point that gives the level at its start. */
function withSample(samples: Point[], sample: Point): Point[] {
  const start = samples.findLastIndex(({ time }) => time < sample.time - windowMs);
  return [...samples.slice(Math.max(0, start)), sample];
}

/** The API gives only the present level, so the chart begins when it is first drawn. */
export function MemoryChart({ bytes }: { bytes: number }): ReactNode {
  const now = useNow();
  const [samples, setSamples] = useState<Point[]>([]);
  useEffect(() => setSamples((before) => withSample(before, { time: Date.now(), value: bytes })), [bytes]);
  // The level is not known for the time that the stream was away.
  useChanges({ onStart: () => setSamples([{ time: Date.now(), value: bytes }]) });
  const largest = Math.max(2 ** 20, ...samples.map(({ value }) => value));
  return (
    <Chart
      form="steps"
      label={`${formatBytes(bytes)} saved now`}
      points={samples}
      now={now}
      unit={1024 ** Math.floor(Math.log2(largest * 1.25) / 10)}
      format={formatBytes}
    />
  );
}
