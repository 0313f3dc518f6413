import { text } from 'node:stream/consumers';
import type { Nats } from '#messaging';
import { claimKey, type ObjectStore } from '#object-store';

/** By location. The default store's name is empty. */
export type Stores = Map<string, ObjectStore>;

/** All that an installation keeps for good. */
export type Site = { nats: Nats; stores: Stores };

export type Progress = { step: string; done: number; total: number; unit: 'messages' | 'bytes' };

export type Task = { signal: AbortSignal; onProgress(progress: Progress): void };

/** Gives the function with which a step reports how much more it has done. */
export function beginStep(
  { signal, onProgress }: Task,
  step: string,
  total: number,
  unit: Progress['unit'],
): (more: number) => void {
  let done = 0;
  onProgress({ step, done, total, unit });
  return (more) => {
    signal.throwIfAborted();
    done += more;
    onProgress({ step, done, total, unit });
  };
}

export const describeStore = (name: string): string => (name ? `the store for ${name}` : 'the store');

/** The id of the log to which a store belongs, if it belongs to one. */
export async function claimOn(store: ObjectStore): Promise<string | undefined> {
  if ((await store.size(claimKey)) === undefined) return undefined;
  return (await text(await store.get(claimKey))).trim();
}
