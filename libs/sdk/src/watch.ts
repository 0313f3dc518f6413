import type { ResourceChange } from '#protocol/public';
import type { Cancellable, Context } from './context.js';
import { resuming } from './streams.js';

export type WatchOptions = Cancellable & {
  /** Default: the client's, or else all. */
  atespace?: string;
  /** Such as "actor". */
  kinds?: string[];
  name?: string;
  /** Such as "ActorCrashed". */
  types?: string[];
  /** Begins with every resource as it is now, unless there is a cursor. */
  withState?: boolean;
  /** Goes on after an earlier change. */
  cursor?: string;
  /** Gets a cursor once all before it has been taken, also while nothing matches. */
  onCursor?(cursor: string): void;
};

/** `synced` comes once: after the state, if that was asked for, and before the first change. */
export type WatchEvent = ({ type: 'state' | 'change' } & ResourceChange) | { type: 'synced' };

export async function* watch(
  { api, atespace: own, reconnectMs }: Context,
  { atespace = own, kinds, name, types, withState, cursor: start, onCursor, signal }: WatchOptions,
): AsyncGenerator<WatchEvent> {
  const request = { atespace, kinds, name, types, withState };
  const responses = resuming(
    (cursor: string | undefined, call) =>
      api.watch.watch({ ...request, cursor: cursor ?? start }, { signal: call }),
    { patienceMs: reconnectMs, signal },
  );
  let isSynced = false;
  for await (const { changes, cursor } of responses) {
    for (const change of changes) if (!change.cursor) yield { type: 'state', ...change };
    if (!cursor) continue;
    if (!isSynced) yield { type: 'synced' };
    isSynced = true;
    for (const change of changes) if (change.cursor) yield { type: 'change', ...change };
    onCursor?.(cursor);
  }
}
