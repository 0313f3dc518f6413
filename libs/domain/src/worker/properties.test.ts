import { create } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import fc from 'fast-check';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { fold, takesActors, type WorkerEvent, workerKind, workers } from '../index.js';

type Worker = pb.WorkerRecord | undefined;
type Step = { verb: string; before: Worker; after: Worker; events: WorkerEvent[]; again(): WorkerEvent[] };
/** An `age` of 0 names the latest lease that was given out, and more an older one. */
type Command = { verb: string; age: number; disk: string; slots: number };

const commands = fc.array<Command>(
  fc.record({
    verb: fc.constantFrom('join', 'restart', 'stop', 'lose', 'drain', 'beginDeleting', 'delete', 'create'),
    age: fc.nat(2),
    disk: fc.constantFrom('own', 'other'),
    slots: fc.integer({ min: 1, max: 2 }),
  }),
  { maxLength: 40, size: 'max' },
);

function decide(current: Worker, { verb, disk, slots }: Command, leaseId: string): WorkerEvent[] {
  const arrival = {
    worker: create(pb.WorkerSchema, { metadata: { name: 'w' }, workerPodUid: disk }),
    capacity: create(pb.WorkerResourcesSchema, { actors: slots }),
    lease: create(pb.WorkerLeaseSchema, { id: leaseId }),
    uid: 'uid',
  };
  if (verb === 'create') return workers.createWorker(current, arrival);
  if (verb === 'join') return workers.join(current, arrival);
  if (verb === 'restart') return workers.restart(current, arrival);
  if (verb === 'stop') return workers.beginStopping(current, leaseId);
  if (verb === 'lose') return workers.endLease(current, { leaseId, cause: pb.WorkerLossCause.SILENT });
  if (!current) return [];
  if (verb === 'drain') return workers.drain(current);
  return verb === 'delete' ? workers.deleteWorker(current) : workers.beginDeleting(current);
}

/** As agents do, a join names a new lease, and all else one that may have ended. */
function play(history: Command[]): Step[] {
  const steps: Step[] = [];
  let leases = 0;
  for (const command of history) {
    const before = steps.at(-1)?.after;
    const leaseId = `lease-${command.verb === 'join' ? ++leases : leases - command.age}`;
    try {
      const events = decide(before, command, leaseId);
      const after = events.length > 0 ? fold(workerKind, before, events, timestampNow()) : before;
      steps.push({ verb: command.verb, before, after, events, again: () => decide(after, command, leaseId) });
    } catch (error) {
      if (!(error instanceof TorporError && error.code === 'ALREADY_EXISTS')) throw error;
    }
  }
  return steps;
}

const forEveryHistory = (check: (steps: Step[]) => void) =>
  fc.assert(
    fc.property(commands, (history) => check(play(history))),
    { seed: Number(process.env.SEED ?? 1), numRuns: 200 },
  );

const lostIn = (events: WorkerEvent[]) =>
  events.flatMap((event) =>
    event.$typeName === 'torpor.v1.WorkerLost' && event.leaseId ? [event.leaseId] : [],
  );

describe('whatever is asked of a worker', () => {
  it('a lease ends with exactly one WorkerLost, and never comes back', () =>
    forEveryHistory((steps) => {
      const ended: string[] = [];
      for (const { before, after, events } of steps) {
        const held = before?.lease?.id;
        expect(lostIn(events)).toEqual(held && held !== after?.lease?.id ? [held] : []);
        ended.push(...lostIn(events));
        expect(ended).not.toContain(after?.lease?.id);
      }
    }));

  it('no agent on another disk replaces a lease', () =>
    forEveryHistory((steps) => {
      for (const { verb, before, after } of steps)
        if (verb === 'join' && before?.lease)
          expect(after?.spec?.workerPodUid).toBe(before.spec?.workerPodUid);
    }));

  it('it has capacity exactly while it has a lease, and a drain lasts as long as its record', () =>
    forEveryHistory((steps) => {
      for (const { before, after } of steps) {
        expect(after?.capacity !== undefined).toBe(after?.lease !== undefined);
        if (after && before?.state === pb.WorkerState.DRAINING) expect(takesActors(after)).toBe(false);
      }
    }));

  it('an agent that has arrived is not stopping, even if its last process was', () =>
    forEveryHistory((steps) => {
      for (const { verb, after, events } of steps)
        if (['join', 'restart'].includes(verb) && events.length > 0) expect(after?.stopping).toBe(false);
    }));

  it('a repeat writes nothing, but for a second restart', () =>
    forEveryHistory((steps) => {
      for (const { verb, again } of steps)
        if (!['create', 'restart'].includes(verb)) expect(again()).toEqual([]);
    }));
});
