import type { Commit, Rest } from '../history/records.js';
import { commitsOf, describe, isTransitional, standingAt, stateAfter } from './commits.js';
import { broken, type Violation } from './violation.js';

const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(1)} s`;

/** The commits of a rest that end a transitional state. */
function settlements(log: Commit[], rest: Rest): Commit[] {
  const underWay = new Set<string>();
  return commitsOf(log, 'actor', 'tag').filter((commit) => {
    const ends = !isTransitional(commit) && underWay.delete(commit.uid);
    if (isTransitional(commit)) underWay.add(commit.uid);
    return ends && commit.storedAt >= rest.start && commit.sequence <= rest.sequence;
  });
}

/** How long after the faults stopped the last transitional state ended. */
export const settlingMs = (log: Commit[], rest: Rest): number =>
  Math.max(0, ...settlements(log, rest).map(({ storedAt }) => storedAt - rest.start));

/** Promise 3, for what waiting may still mend. */
export function* checkUnfinished(log: Commit[], rest: Rest): Generator<Violation> {
  const after = `${seconds(rest.end - rest.start)} after the faults stopped`;
  for (const commit of standingAt(log, rest.sequence).filter(isTransitional))
    yield broken(
      3,
      `The ${describe(commit)} is ${stateAfter(commit)} since message ${commit.sequence}, ${after}.`,
    );
  for (const component of rest.unhealthy) yield broken(3, `Not up ${after}: ${component}`);
}

/** Promise 3, for what ended too late. */
export function* checkLateness(log: Commit[], rest: Rest, boundMs: number): Generator<Violation> {
  for (const commit of settlements(log, rest)) {
    const tookMs = commit.storedAt - rest.start;
    if (tookMs > boundMs)
      yield broken(
        3,
        `The ${describe(commit)} became ${stateAfter(commit)} only ${seconds(tookMs)} after the faults stopped.`,
      );
  }
}
