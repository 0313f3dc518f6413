import type { Commit, Rest } from '../history/records.js';
import { describe, standingAt, stateAfter } from './commits.js';
import { checkUnfinished } from './transitions.js';
import { broken, type Violation } from './violation.js';

/** All that is wrong with a cluster at rest. A rest goes on until this is nothing, or its time is up. */
export function checkRest(log: Commit[], rest: Rest): Violation[] {
  const standing = standingAt(log, rest.sequence);
  return [
    ...checkUnfinished(log, rest),
    ...checkListings(standing, rest),
    ...checkSandboxes(rest),
    ...checkSnapshots(standing, rest),
    ...rest.mismatches.map((mismatch) => broken(4, `torpor check: ${mismatch}`)),
  ];
}

/** Promise 1: the API lists what the log says. */
function* checkListings(standing: Commit[], { actors, tags }: Rest): Generator<Violation> {
  const listed = new Map([
    ...actors.map(({ uid, state }) => [uid, state] as const),
    ...tags.map(({ uid }) => [uid, 'READY'] as const),
  ]);
  for (const commit of standing) {
    const [logged, shown] = [stateAfter(commit), listed.get(commit.uid) ?? 'absent'];
    listed.delete(commit.uid);
    if (logged !== shown && logged !== 'PENDING')
      yield broken(1, `The ${describe(commit)} is ${logged} in the log, but ${shown} in the list.`);
  }
  for (const uid of listed.keys()) yield broken(1, `${uid} is listed, but not in the log.`);
}

/** Promise 4: the RUNNING actors, the sandboxes on the machine and the used slots are the same. */
function* checkSandboxes({ actors, workers, sandboxes }: Rest): Generator<Violation> {
  const running = actors.filter(({ state }) => state === 'RUNNING');
  const unclaimed = [...sandboxes];
  for (const { name, uid, worker } of running) {
    const index = unclaimed.findIndex((sandbox) => sandbox.uid === uid && sandbox.worker === worker);
    if (index < 0) yield broken(4, `The actor ${name} (${uid}) is RUNNING, but has no sandbox on ${worker}.`);
    else unclaimed.splice(index, 1);
  }
  for (const { id, worker, uid } of unclaimed)
    yield broken(
      4,
      `The sandbox ${id} on ${worker}, of ${uid ?? 'an unknown actor'}, is not that of a RUNNING actor.`,
    );
  for (const { name, usedSlots } of workers) {
    const count = running.filter(({ worker }) => worker === name).length;
    if (count !== usedSlots) yield broken(4, `${name} uses ${usedSlots} slots for ${count} RUNNING actors.`);
  }
}

/** Promise 4: the store holds all of every snapshot. */
function* checkSnapshots(standing: Commit[], { objects }: Rest): Generator<Violation> {
  const stored = new Set(objects);
  for (const commit of standing) {
    const missing = commit.state?.snapshot?.objects?.find((key) => !stored.has(key));
    if (missing)
      yield broken(4, `The snapshot of ${describe(commit)} needs ${missing}, which the store lacks.`);
  }
}
