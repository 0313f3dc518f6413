import type { Commit } from '../history/records.js';
import { commitsOf, describe } from './commits.js';
import { broken, type Violation } from './violation.js';

/** One stay of an actor on a worker. */
export type Epoch = {
  number: number;
  /** The commit that placed it. */
  start: Commit;
  hasRun: boolean;
  /** The commit after which the actor could be placed again. */
  end?: Commit;
};

const endings = [
  'ActorResumeAborted',
  'ActorCaptured',
  'ActorPaused',
  'ActorCrashed',
  'ActorReverted',
  'ActorDeleted',
];
/** What only a live copy can report. */
const reports = ['ActorResumed', 'ActorCaptured', 'ActorPaused'];

/** The epochs of each uid, and promise 2 within the log: they do not overlap, and an ended one commits nothing. */
export function findEpochs(log: Commit[]): { epochs: Map<string, Epoch[]>; violations: Violation[] } {
  const epochs = new Map<string, Epoch[]>();
  const violations: Violation[] = [];
  for (const commit of commitsOf(log, 'actor')) {
    const own = epochs.get(commit.uid) ?? [];
    epochs.set(commit.uid, own);
    const report = (what: string): void =>
      void violations.push(broken(2, `Message ${commit.sequence} of ${describe(commit)} ${what}.`));
    for (const { type, data } of commit.events) {
      const last = own.at(-1);
      const open = last?.end ? undefined : last;
      if (type === 'ActorResumeStarted') {
        const number = data.placement?.epoch ?? 0;
        if (open) report(`begins epoch ${number} before epoch ${open.number} has ended`);
        else if (last && number <= last.number) report(`uses epoch ${number} again`);
        own.push({ number, start: commit, hasRun: false });
      }
      if (!open && reports.includes(type)) report(`commits ${type} for an epoch that has ended`);
      if (open && type === 'ActorResumed') open.hasRun = true;
      if (open && endings.includes(type)) open.end = commit;
    }
  }
  return { epochs, violations };
}
