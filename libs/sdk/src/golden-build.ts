import { pause } from '#concurrency';
import type { GoldenSnapshotStatus } from '#protocol/public';
import type { TorporClient } from './connect.js';
import type { Ref } from './context.js';

const intervalMs = 100;

/** How a template's golden build ends: with a tag or with an error message. Undefined if it outlasts the limit. */
export async function awaitGoldenBuild(
  { control }: TorporClient,
  actorTemplate: Ref,
  limitMs: number,
): Promise<GoldenSnapshotStatus | undefined> {
  for (const giveUpAt = performance.now() + limitMs; performance.now() < giveUpAt; await pause(intervalMs)) {
    const golden = (await control.getActorTemplate({ actorTemplate })).status?.goldenSnapshotStatus;
    if (golden?.goldenTag || golden?.errorMessage) return golden;
  }
  return undefined;
}
