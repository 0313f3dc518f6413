import { type Commit, type Run, recordsOf } from '../history/records.js';
import { commitsOf, describe, hasEvent, stateAfter } from './commits.js';
import { broken, type Violation } from './violation.js';

/** Promise 5: each revert or rewind in the log was asked for by a client, or recovers a crashed actor. */
export function* checkReverts(run: Run): Generator<Violation> {
  // One whose outcome is unknown may still be on its way, however late.
  const unused = recordsOf(run, 'operation')
    .filter(({ verb }) => verb === 'revert' || verb === 'rewind')
    .map(({ verb, name, start, end, outcome }) => ({
      verb,
      name,
      start,
      end: outcome === 'unknown' ? Infinity : end,
    }))
    .sort((a, b) => (a.end === b.end ? 0 : a.end - b.end));
  const previous = new Map<string, Commit>();
  for (const commit of commitsOf(run.log, 'actor')) {
    const { uid, storedAt, events } = commit;
    const before = previous.get(uid);
    previous.set(uid, commit);
    const was = before ? stateAfter(before) : 'GONE';
    const subject = `Message ${commit.sequence} reverts ${describe(commit)}`;
    const intent = events.find(({ type }) => type === 'ActorRevertStarted');
    const rewinds = hasEvent(commit, 'ActorRewound');
    if (intent?.data.automatic) {
      if (was !== 'CRASHED') yield broken(5, `${subject} by itself, though it was ${was}.`);
    } else if (intent || rewinds) {
      const index = unused.findIndex(
        ({ verb, name, start, end }) =>
          (verb === 'rewind') === rewinds && name === commit.name && start <= storedAt && storedAt <= end,
      );
      if (index < 0) yield broken(5, `${subject}, though no client was asking for that.`);
      else unused.splice(index, 1);
    } else if (was !== 'REVERTING' && events.some(({ type }) => type === 'ActorReverted')) {
      yield broken(5, `${subject} without an ActorRevertStarted.`);
    }
  }
}
