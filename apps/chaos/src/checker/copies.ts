import { type Answer, type Operation, type Run, recordsOf } from '../history/records.js';
import { describe } from './commits.js';
import { type Epoch, findEpochs } from './epochs.js';
import { broken, type Violation } from './violation.js';

export type AnsweredCall = Operation & { answer: Answer };

export const answeredCalls = (run: Run): AnsweredCall[] =>
  recordsOf(run, 'operation').filter(
    (operation): operation is AnsweredCall => operation.answer !== undefined,
  );

/** Promise 2: each answer was made by the one copy of an epoch, while that epoch lasted. */
export function checkCopies(run: Run): { violations: Violation[]; callsOf: Map<number, AnsweredCall[]> } {
  const { epochs, violations } = findEpochs(run.log);
  /** By the sequence of the commit that began their epoch. */
  const callsOf = new Map<number, AnsweredCall[]>();
  for (const call of answeredCalls(run)) {
    const { uid, copy } = call.answer;
    const epoch = epochs.get(uid)?.findLast(({ start }) => start.storedAt <= copy.bornAt);
    const earlier = (epoch && callsOf.get(epoch.start.sequence)) ?? [];
    const objection = epoch ? objectionTo(call, epoch, earlier[0]) : `a copy of ${uid} that was never placed`;
    if (objection)
      violations.push(broken(2, `Call ${call.id} to ${call.name} was answered by ${objection}.`));
    else if (epoch) callsOf.set(epoch.start.sequence, [...earlier, call]);
  }
  return { violations, callsOf };
}

function objectionTo(call: AnsweredCall, epoch: Epoch, first: AnsweredCall | undefined): string | undefined {
  const { answer } = call;
  const author = `epoch ${epoch.number} of ${describe(epoch.start)}`;
  // Not its arrival: an answer that was made in time can lie in a frozen router for long after.
  const madeAt = Math.max(call.start, Math.min(answer.at, call.end));
  if (epoch.start.name !== call.name) return `${author}, another actor`;
  if (!epoch.hasRun) return `${author}, which never became RUNNING`;
  if (epoch.end && madeAt > epoch.end.storedAt)
    return `${author}, ${madeAt - epoch.end.storedAt} ms after message ${epoch.end.sequence} had ended it`;
  if (first && first.answer.copy.id !== answer.copy.id)
    return `a second copy in ${author}: another answered call ${first.id}`;
  return undefined;
}
