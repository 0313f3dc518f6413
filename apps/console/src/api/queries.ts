import { Code } from '@connectrpc/connect';
import {
  QueryClient,
  type UseMutationResult,
  type UseQueryOptions,
  type UseQueryResult,
  useMutation,
  useQuery,
} from '@tanstack/react-query';
import { useEffect, useRef } from 'react';
import type { ResourceChange } from '#protocol/public';
import { toast } from '../components/toasts.js';
import { useStore } from '../store.js';
import { feedState, useChanges } from './changes.js';
import type { Kind } from './coverage.js';
import { hasCode, isPassing, messageOf } from './failures.js';
import { session } from './session.js';

export const queries = new QueryClient({
  defaultOptions: {
    // A gateway on this machine answers also when the browser thinks itself offline.
    queries: {
      networkMode: 'always',
      refetchOnWindowFocus: false,
      retry: (failures, error) => failures < 2 && isPassing(error),
    },
    mutations: { networkMode: 'always' },
  },
});

// One user's answers are not for the next.
session.subscribe(() => queries.clear());

/** An empty atespace or name matches all. */
export type Follows = {
  kinds: Kind[];
  atespace?: string;
  name?: string;
  when?(change: ResourceChange): boolean;
};

type LiveOptions<Data> = Omit<UseQueryOptions<Data>, 'refetchInterval'> & {
  follows: Follows;
  /** The least time between the end of one fetch and the start of the next. */
  restMs?: number;
  /** For what also changes without an event. */
  pollMs?: number;
};

const fallbackPollMs = 10_000;

/** Each is written to the audit record, so it is not asked for again and again. */
const isDenial = (error: unknown): boolean => hasCode(error, Code.PermissionDenied);

const matches = ({ kinds, atespace, name, when }: Follows, change: ResourceChange): boolean =>
  kinds.includes(change.kind as Kind) &&
  (!atespace || atespace === change.atespace) &&
  (!name || name === change.name) &&
  (when?.(change) ?? true);

/** A query that is fetched again after each change that it follows. Without the stream, it polls. */
export function useLiveQuery<Data>({
  follows,
  restMs = 1000,
  pollMs,
  ...options
}: LiveOptions<Data>): UseQueryResult<Data> {
  const isLive = useStore(feedState) === 'live';
  const query = useQuery({
    refetchInterval: ({ state: { error } }) =>
      isDenial(error) ? false : (pollMs ?? (isPassing(error) || !isLive ? fallbackPollMs : false)),
    ...options,
  });
  const { refetch, isFetching, isEnabled, dataUpdatedAt, errorUpdatedAt } = query;
  const due = useRef<{ isDue: boolean; timer?: number }>({ isDue: false }).current;

  // A fetch under way may have missed the change, so another follows it.
  function schedule(): void {
    if (!due.isDue || due.timer !== undefined || isFetching || !isEnabled) return;
    const waitMs = Math.max(dataUpdatedAt, errorUpdatedAt) + restMs - Date.now();
    due.timer = window.setTimeout(() => {
      Object.assign(due, { isDue: false, timer: undefined });
      void refetch();
    }, waitMs);
  }
  function markDue(): void {
    due.isDue = true;
    schedule();
  }
  useEffect(() => {
    schedule();
    return () => {
      clearTimeout(due.timer);
      due.timer = undefined;
    };
  });
  useChanges({
    onStart: markDue,
    onChanges: (changes) =>
      !isDenial(query.error) && changes.some((change) => matches(follows, change)) && markDue(),
  });
  return query;
}

/** Fetches again all that is on the page. */
export const refresh = (): void =>
  void queries.invalidateQueries({ predicate: ({ state }) => !isDenial(state.error) });

/** For a button that acts at once. What `act` returns, or its failure, is shown as a toast. */
export function useAction<Input = void>(
  act: (input: Input) => Promise<string>,
): UseMutationResult<string, Error, Input> {
  return useMutation({
    mutationFn: act,
    onSuccess: (message) => toast(message),
    onError: (error) => toast(messageOf(error), 'bad'),
    onSettled: refresh,
  });
}
