import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import type { UseQueryResult } from '@tanstack/react-query';
import type { LoggedEvent } from '#protocol/public';
import { listenToFeed, useChanges } from '../../api/changes.js';
import { api } from '../../api/client.js';
import { useLiveQuery } from '../../api/queries.js';
import { Activity, activityTypes, windowMs } from './activity.js';

const mostPastEvents = 20_000;

/** A fleet that is too busy for its past to be read is shown from now on. */
async function readPast(signal: AbortSignal): Promise<LoggedEvent[]> {
  const start = { case: 'sinceTime', value: timestampFromMs(Date.now() - windowMs) } as const;
  const past: LoggedEvent[] = [];
  const call = new AbortController();
  const options = { signal: AbortSignal.any([signal, call.signal]) };
  for await (const { events } of api.log.readEvents(
    { kind: 'actor', types: activityTypes, start },
    options,
  )) {
    if (past.push(...events) <= mostPastEvents) continue;
    call.abort();
    return [];
  }
  return past;
}

async function fetchActivity({ signal }: { signal: AbortSignal }): Promise<Activity> {
  const meanwhile: LoggedEvent[] = [];
  const stopListening = listenToFeed({
    onChanges: (changes) => meanwhile.push(...changes.flatMap(({ events }) => events)),
  });
  const activity = new Activity();
  activity.add(await readPast(signal).finally(stopListening));
  activity.add(meanwhile);
  return activity;
}

/** The data changes in place. The page draws it anew each second, and whenever a slot changes. */
export function useActivity(): UseQueryResult<Activity> {
  const query = useLiveQuery({
    queryKey: ['activity'],
    queryFn: fetchActivity,
    follows: { kinds: [] },
    gcTime: 0,
  });
  useChanges({ onChanges: (changes) => query.data?.add(changes.flatMap(({ events }) => events)) });
  return query;
}
