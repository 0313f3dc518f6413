import { type Timestamp, timestampMs } from '@bufbuild/protobuf/wkt';
import type { ReactNode } from 'react';
import { formatAgo } from '../format.js';
import { Store, useStore } from '../store.js';

const clock = new Store(Date.now());
setInterval(() => clock.set(Date.now()), 1000);

/** The time in milliseconds, anew each second. */
export const useNow = (): number => useStore(clock);

/** How long ago, with the exact time as its tooltip. */
export function Ago({ time }: { time: Timestamp | number | undefined }): ReactNode {
  const now = useNow();
  if (time === undefined) return null;
  const date = new Date(typeof time === 'number' ? time : timestampMs(time));
  return (
    <time dateTime={date.toISOString()} title={date.toString()}>
      {formatAgo(now - date.getTime())}
    </time>
  );
}
