import { pause } from '#concurrency';
import { identityOf, stackKind } from '#domain';
import type { Resources } from '#event-store';
import type { StackRecord } from '#protocol';

const pollMs = 100;

/** Gives the stack once it is no longer busy, or as it is when the time is up. NOT_FOUND if it goes meanwhile. */
export async function afterWaiting(
  resources: Resources,
  first: StackRecord,
  { isBusy, limitMs, signal }: { isBusy(stack: StackRecord): boolean; limitMs: number; signal: AbortSignal },
): Promise<StackRecord> {
  let stack = first;
  for (const end = performance.now() + limitMs; isBusy(stack) && performance.now() < end; ) {
    await pause(pollMs, signal);
    stack = await resources.get(stackKind, identityOf(first));
  }
  return stack;
}
