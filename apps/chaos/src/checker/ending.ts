import { type Ending, type Rest, type Run, recordsOf } from '../history/records.js';
import { commitsOf, describe, hasEvent, standingAt } from './commits.js';
import { answeredCalls } from './copies.js';
import { broken, type Violation } from './violation.js';

/** Promises 1 and 4: all that the last rest showed could be used. What it answered is judged like any answer. */
export function* checkSurvivors(run: Run, rest: Rest): Generator<Violation> {
  const answering = new Set(
    answeredCalls(run)
      .filter(({ start }) => start >= rest.end)
      .map(({ answer }) => answer.uid),
  );
  // Else `recover: auto` would hide that a sandbox or a snapshot was of no use.
  const crashed = new Set(
    commitsOf(run.log, 'actor')
      .filter((commit) => commit.sequence > rest.sequence && hasEvent(commit, 'ActorCrashed'))
      .map(({ uid }) => uid),
  );
  const works = (uid = ''): boolean => answering.has(uid) && !crashed.has(uid);
  for (const { name, uid, state } of rest.actors) {
    if (!works(uid))
      yield broken(
        state === 'RUNNING' ? 4 : 1,
        `The actor ${name} (${uid}) was ${state} at the end, but crashed or gave no answer.`,
      );
  }
  const clones = recordsOf(run, 'operation').filter(
    ({ verb, start }) => verb === 'clone' && start >= rest.end,
  );
  for (const { name, uid } of rest.tags) {
    if (!clones.some(({ source, resource }) => source === name && works(resource?.uid)))
      yield broken(1, `The tag ${name} (${uid}) gave no working clone at the end.`);
  }
}

/** Promise 6, and promise 4 for slots that are taken though no listing shows it. */
export function* checkEnding({ log }: Run, { slots, slotsFilled, leftovers }: Ending): Generator<Violation> {
  if (slotsFilled < slots)
    yield broken(4, `Only ${slotsFilled} of ${slots} slots of the empty cluster could be used.`);
  for (const commit of standingAt(log, Infinity))
    yield broken(6, `The ${describe(commit)} could not be deleted.`);
  for (const [kind, items] of Object.entries(leftovers))
    for (const item of items) yield broken(6, `Left among the ${kind}: ${item}`);
}

const lossesOfData = ['SNAPSHOT_DAMAGED', 'CHECKPOINT_DAMAGED', 'CAPTURE_MISSING', 'OBJECT_NOT_FOUND'];

/** Promise 1: no restore during the storms found its snapshot damaged, though its actor be deleted since. */
export function* checkRestores({ log }: Run): Generator<Violation> {
  for (const commit of commitsOf(log, 'actor')) {
    for (const { crash } of commit.events.map(({ data }) => data)) {
      if (crash && lossesOfData.includes(crash.reason))
        yield broken(
          1,
          `Message ${commit.sequence} crashes ${describe(commit)} with ${crash.reason}: ${crash.message}`,
        );
    }
  }
}
