import { type Operation, type Run, recordsOf } from '../history/records.js';
import { checkCommands } from './commands.js';
import { checkCopies } from './copies.js';
import { checkEnding, checkRestores, checkSurvivors } from './ending.js';
import { checkRest } from './rests.js';
import { checkReverts } from './reverts.js';
import { checkStates } from './states.js';
import { checkLateness } from './transitions.js';
import type { Violation } from './violation.js';

export type Verdict = {
  violations: Violation[];
  /** Why the run proves nothing, even without a violation. */
  doubts: string[];
};

const leastAnswersPerMinute = 5;

/** Judges a run from its records alone. */
export function checkRun(run: Run): Verdict {
  const { violations, callsOf } = checkCopies(run);
  const boundMs = recordsOf(run, 'run')[0]?.boundMs ?? 0;
  const rests = recordsOf(run, 'rest');
  const [lastRest, ending] = [rests.at(-1), recordsOf(run, 'ending')[0]];
  return {
    violations: [
      ...violations,
      ...checkCommands(run),
      ...checkStates(run, callsOf),
      ...checkRestores(run),
      ...checkReverts(run),
      ...rests.flatMap((rest) => [...checkRest(run.log, rest), ...checkLateness(run.log, rest, boundMs)]),
      ...(lastRest && ending ? [...checkSurvivors(run, lastRest), ...checkEnding(run, ending)] : []),
    ].sort((a, b) => a.promise - b.promise),
    doubts: [...doubtsAbout(run)],
  };
}

/** The operations that began and ended among the faults. */
export function amidFaults(run: Run): Operation[] {
  const storms = recordsOf(run, 'storm');
  const faults = recordsOf(run, 'fault');
  const spans = storms.map(({ start, end }) => ({
    start: Math.min(...faults.map((fault) => fault.start).filter((time) => time >= start)),
    end,
  }));
  return recordsOf(run, 'operation').filter(({ start, end }) =>
    spans.some((span) => span.start <= start && end <= span.end),
  );
}

export const stormMinutes = (run: Run): number =>
  recordsOf(run, 'storm').reduce((sum, { start, end }) => sum + end - start, 0) / 60_000;

function* doubtsAbout(run: Run): Generator<string> {
  if (recordsOf(run, 'rest').length === 0 || recordsOf(run, 'ending').length === 0)
    yield 'The run did not reach its end.';
  if (recordsOf(run, 'fault').length === 0) yield 'There was no fault.';
  const answers = amidFaults(run).filter(({ answer }) => answer).length;
  const needed = Math.max(1, Math.floor(stormMinutes(run) * leastAnswersPerMinute));
  if (answers < needed)
    yield `Only ${answers} calls were answered among the faults. A proof takes at least ${needed}.`;
}
