import { ActorState, type DescribeActorResponse, type Hold } from '#protocol';
import { nameOf } from '../kinds/kind.js';
import { printable } from './terminal.js';
import { ageOf, formatAge } from './units.js';

const labelWidth = 15;

const holdText = (hold: Hold | undefined): string | undefined =>
  hold?.since && `for ${ageOf(hold.since)}${hold.reason && `: ${hold.reason}`}`;

/** One labelled line for each thing that is known. A crash keeps the lines of its output. */
export function formatDescription(description: DescribeActorResponse): string {
  const { actor, reason, explanation, since, snapshotTime, lastFailure, recoveries, maxAwake, sandbox } =
    description;
  const status = actor?.status;
  const snapshot = status?.externalSnapshot ? 'borrowed from a tag or its template' : 'none';
  const facts: Record<string, string | undefined> = {
    Actor: nameOf(actor?.metadata),
    Template: nameOf(actor?.actorTemplate),
    State: `${ActorState[status?.state ?? 0]}${since ? ` for ${ageOf(since)}` : ''} (${reason})`,
    Why: explanation,
    Worker: status?.workerAssignment?.worker?.name,
    Snapshot: snapshotTime ? `stored ${ageOf(snapshotTime)} ago` : snapshot,
    'Max awake': maxAwake
      ? `${maxAwake}${sandbox ? `, of which ${formatAge(sandbox.awakeSeconds)} have passed` : ''}`
      : undefined,
    Held: holdText(description.hold),
    'Atespace held': holdText(description.atespaceHold),
    Recoveries: recoveries > 0 ? `${recoveries} in a row` : undefined,
    'Last failure': lastFailure && `${lastFailure.message} (${lastFailure.reason})`,
    Crash: status?.crash?.message,
  };
  const lines = Object.entries(facts).flatMap(([label, text]) =>
    (text?.trimEnd().split('\n') ?? []).map(
      (line, index) => `${(index === 0 ? `${label}:` : '').padEnd(labelWidth)}${printable(line)}\n`,
    ),
  );
  return lines.join('');
}
