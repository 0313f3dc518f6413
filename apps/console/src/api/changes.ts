import { Code } from '@connectrpc/connect';
import { useEffect, useEffectEvent, useState } from 'react';
import type { ResourceChange } from '#protocol/public';
import { Store } from '../store.js';
import { api } from './client.js';
import { watchesAllItReads } from './coverage.js';
import { hasCode, messageOf } from './failures.js';
import { signOut } from './session.js';
import { pauseAfter, whileVisible } from './streams.js';

/** `partial`: the user may watch only some of what it reads. `forbidden`: it may watch nothing. */
export type FeedState = 'connecting' | 'live' | 'partial' | 'lost' | 'forbidden';

export type FeedListener = {
  onChanges?(changes: ResourceChange[]): void;
  /** The stream has begun afresh, so changes before now may have been missed. */
  onStart?(): void;
};

/** The gateway speaks every 5 s, but may itself wait 20 s for the log. */
const silenceLimitMs = 30_000;
const firstWaitMs = 1000;

export const feedState = new Store<FeedState>('connecting');
const listeners = new Set<FeedListener>();

async function watchUntilLost(stop: AbortSignal): Promise<void> {
  const call = new AbortController();
  const listen = (): number => window.setTimeout(() => call.abort(), silenceLimitMs);
  let silence = listen();
  let hasStarted = false;
  try {
    const signal = AbortSignal.any([stop, call.signal]);
    const { rules } = await api.access.whoAmI({}, { signal });
    // To name kinds would take the right to each of them.
    for await (const { changes } of api.watch.watch({}, { signal })) {
      clearTimeout(silence);
      silence = listen();
      if (!hasStarted) {
        hasStarted = true;
        feedState.set(watchesAllItReads(rules) ? 'live' : 'partial');
        for (const listener of listeners) listener.onStart?.();
      }
      if (changes.length > 0) for (const listener of listeners) listener.onChanges?.(changes);
    }
  } finally {
    clearTimeout(silence);
    call.abort();
  }
}

async function keepWatching(stop: AbortSignal): Promise<void> {
  feedState.set('connecting');
  for (let failures = 0; !stop.aborted; failures++) {
    const error: unknown = await watchUntilLost(stop).catch((failure: unknown) => failure);
    if (stop.aborted) return;
    if (hasCode(error, Code.Unauthenticated)) return signOut(messageOf(error));
    const wasLive = ['live', 'partial'].includes(feedState.get());
    // Losing any right ends a stream, so only a refusal at the start says that none is left.
    if (!wasLive && hasCode(error, Code.PermissionDenied)) return feedState.set('forbidden');
    if (wasLive) failures = 0;
    feedState.set('lost');
    await pauseAfter(failures);
  }
}

/** Runs the tab's one watch. It gives whether pages may begin: what they fetch before it starts, they must fetch again. */
export function useFeed(): boolean {
  const [mayBegin, setMayBegin] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setMayBegin(true), firstWaitMs);
    const unsubscribe = feedState.subscribe(() => feedState.get() === 'connecting' || setMayBegin(true));
    return () => {
      clearTimeout(timer);
      unsubscribe();
    };
  }, []);
  useEffect(() => whileVisible(keepWatching), []);
  return mayBegin;
}

export function listenToFeed(listener: FeedListener): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useChanges(listener: FeedListener): void {
  const onChanges = useEffectEvent((changes: ResourceChange[]) => listener.onChanges?.(changes));
  const onStart = useEffectEvent(() => listener.onStart?.());
  useEffect(() => listenToFeed({ onChanges: (changes) => onChanges(changes), onStart: () => onStart() }), []);
}
