import { pause } from '#concurrency';
import { identityOf, type Kind, present, type Ref, type ResourceRecord } from '#domain';
import type { Resources } from '#event-store';

const intervalMs = 200;
const signOfLifeMs = 4000;

/** Gives a resource now and after each change. Only the latest state matters, so it reads that, and needs no consumer. */
export async function* watching<State extends ResourceRecord>(
  resources: Resources,
  kind: Kind<State>,
  ref: Ref,
  { goesOn, signal }: { goesOn(state: NoInfer<State>): boolean; signal: AbortSignal },
): AsyncGenerator<State> {
  let state = await resources.get(kind, ref);
  for (let sent = { version: 0n, at: 0 }; ; ) {
    const { version } = present(state.metadata);
    if (version !== sent.version || performance.now() - sent.at > signOfLifeMs) {
      yield state;
      sent = { version, at: performance.now() };
    }
    if (!goesOn(state)) return;
    await pause(intervalMs, signal);
    state = await resources.get(kind, identityOf(state));
  }
}
