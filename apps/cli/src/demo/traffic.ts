import { randomInt } from 'node:crypto';
import type { JsonObject } from '@bufbuild/protobuf';
import { pause } from '#concurrency';
import { messageOf } from '#errors';
import type { ActorHandle, Torpor } from '#sdk';
import type { Answer, Member, Swarm } from './swarm.js';

const thinkMs = 100;
const afterFailureMs = 1000;
const answerLimitMs = 120_000;

/** Keeps the swarm's states and slots current, until the signal aborts. */
export async function follow(torpor: Torpor, swarm: Swarm, signal: AbortSignal): Promise<void> {
  for await (const event of torpor.watch({ kinds: ['actor'], withState: true, signal })) {
    if (event.type === 'synced') continue;
    const status = event.resource?.status as JsonObject | undefined;
    const worker = (status?.workerAssignment as { worker?: { name?: string } } | undefined)?.worker?.name;
    swarm.moved(event.name, String(status?.state ?? 'DELETING').replace('ACTOR_STATE_', ''), worker);
  }
}

/** On a busy machine a wake can outlast the router's patience. It goes on, and the request has not reached the actor. */
async function fetchOnceAwake(actor: ActorHandle, signal: AbortSignal): Promise<Response> {
  for (;;) {
    const response = await actor.fetch('/', { signal });
    if (response.headers.get('torpor-reason') !== 'WAKE_TIMED_OUT') return response;
    await response.text();
  }
}

/** False if the request failed. */
async function ask(
  torpor: Torpor,
  swarm: Swarm,
  member: Member,
  wasAsleep: boolean,
  stop: AbortSignal,
): Promise<boolean> {
  const request = new AbortController();
  const abort = (): void => request.abort();
  const limit = setTimeout(abort, answerLimitMs);
  stop.addEventListener('abort', abort);
  const start = performance.now();
  try {
    const response = await fetchOnceAwake(torpor.actor(member.name), request.signal);
    if (!response.ok) throw new Error(`${response.status} ${(await response.text()).trim()}`);
    swarm.answered(member, (await response.json()) as Answer, performance.now() - start, wasAsleep);
    return true;
  } catch (error) {
    stop.throwIfAborted();
    swarm.failed(member, request.signal.aborted ? `${answerLimitMs / 1000} s have passed` : messageOf(error));
    return false;
  } finally {
    clearTimeout(limit);
    stop.removeEventListener('abort', abort);
  }
}

/**
 * Each caller visits one actor after another, with a few requests, until the signal aborts. No two visit the
 * same at once, so that every count can be foreseen.
 */
export function callers(torpor: Torpor, swarm: Swarm, count: number, signal: AbortSignal): Promise<void>[] {
  const idle = [...swarm.members];
  async function visit(member: Member): Promise<void> {
    // The watch may lag behind an answer, so only a visit's first request can count as a wake.
    let isAsleep = member.state !== 'RUNNING';
    for (let left = randomInt(1, 5); left > 0; left--, isAsleep = false) {
      if (!(await ask(torpor, swarm, member, isAsleep, signal))) return pause(afterFailureMs, signal);
      await pause(thinkMs, signal);
    }
  }
  return Array.from({ length: Math.min(count, idle.length) }, async () => {
    for (;;) {
      const [member] = idle.splice(randomInt(idle.length), 1) as [Member];
      await visit(member);
      idle.push(member);
    }
  });
}
