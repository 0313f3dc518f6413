import { type Commit, type Operation, type Run, recordsOf, type Verb } from '../history/records.js';
import { commitsOf, groupBy, stateAfter } from './commits.js';
import { broken, type Violation } from './violation.js';

const goals: Partial<Record<Verb, string>> = {
  create: 'SUSPENDED',
  clone: 'SUSPENDED',
  fork: 'SUSPENDED',
  resume: 'RUNNING',
  suspend: 'SUSPENDED',
  pause: 'PAUSED',
  revert: 'SUSPENDED',
  delete: 'GONE',
  tag: 'READY',
  untag: 'GONE',
};

const versionOf = ({ resource }: Operation): number => resource?.version ?? 0;

/** Promise 1: the log, as read at the very end, holds each acknowledged command, in the order that clients saw. */
export function* checkCommands(run: Run): Generator<Violation> {
  const commits = groupBy(commitsOf(run.log, 'actor', 'tag'), ({ uid }) => uid);
  const acknowledged = recordsOf(run, 'operation').filter(
    ({ outcome, verb }) => outcome === 'ok' && goals[verb],
  );
  for (const [uid, commands] of groupBy(acknowledged, ({ resource }) => resource?.uid ?? '')) {
    for (const command of commands) {
      const { id, verb, name, start } = command;
      const subject = `Operation ${id}, ${verb} ${name} (${uid}), was acknowledged at version ${versionOf(command)}`;
      if (!commits.get(uid)?.some((commit) => fulfils(commit, command)))
        yield broken(1, `${subject}, but the log does not show it ${goals[verb]} there.`);
      const forgotten = commands.find(
        (earlier) =>
          earlier.end < start && (versionOf(earlier) > versionOf(command) || goals[earlier.verb] === 'GONE'),
      );
      if (forgotten)
        yield broken(1, `${subject}, as if the earlier operation ${forgotten.id} had not happened.`);
    }
  }
}

function fulfils(commit: Commit, command: Operation): boolean {
  const isAtVersion = !commit.state || commit.state.metadata.version === versionOf(command);
  return commit.name === command.name && stateAfter(commit) === goals[command.verb] && isAtVersion;
}
