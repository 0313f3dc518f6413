import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { given, outcomeOf } from '#test-harness';
import { takesActors, type WorkerEvent, workerKind, workers } from '../index.js';

const joinCommand = (leaseId: string, workerPodUid = 'disk') => ({
  worker: create(pb.WorkerSchema, { metadata: { name: 'w' }, workerPodUid, labels: { own: 'yes' } }),
  capacity: create(pb.WorkerResourcesSchema, { actors: 2 }),
  lease: create(pb.WorkerLeaseSchema, { id: leaseId }),
  uid: 'u1',
});
const joined = workers.join(undefined, joinCommand('first'));
const after = (...history: WorkerEvent[]) => given(workerKind, ...joined, ...history);
const outcome = (decide: () => WorkerEvent[]) => outcomeOf(workerKind, decide);

it('ends the old lease when an agent joins again, and keeps the labels that an operator added', () => {
  const worker = after(create(pb.WorkerRelabelledSchema, { labels: { tier: 'gold' } }));
  expect(outcome(() => workers.join(worker, joinCommand('second')))).toEqual([
    { WorkerLost: { leaseId: 'first', cause: 'WORKER_LOSS_CAUSE_RESTARTED' } },
    {
      WorkerJoined: {
        worker: expect.objectContaining({ labels: { tier: 'gold', own: 'yes' } }),
        lease: { id: 'second' },
      },
    },
    { WorkerCapacitySet: { capacity: { actors: 2 } } },
  ]);
});

it('refuses a second agent under a name that is in use', () => {
  expect(outcome(() => workers.join(after(), joinCommand('second', 'other disk')))).toBe('ALREADY_EXISTS');
});

it('writes nothing for a repeat', () => {
  expect(workers.join(after(), joinCommand('first'))).toEqual([]);
  expect(workers.drain(after(create(pb.WorkerDrainedSchema)))).toEqual([]);
  expect(workers.endLease(after(), { leaseId: 'earlier', cause: pb.WorkerLossCause.SILENT })).toEqual([]);
});

it.each([
  ['has joined', [], true],
  ['is draining', [create(pb.WorkerDrainedSchema)], false],
  ['is stopping', [create(pb.WorkerStoppingSchema)], false],
  ['is lost', [create(pb.WorkerLostSchema)], false],
])('gives actors to a worker that %s: %s', (_story, history, expected) => {
  expect(takesActors(after(...history))).toBe(expected);
});
