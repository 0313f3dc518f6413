import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { ActorState } from '#protocol';
import { fold } from '../kind.js';
import { goldenAtespace } from '../template/golden.js';
import { type BackupEvent, backupKind, backupsUnderWay } from './backup-kind.js';
import { end, expire, renew, settleActor, start } from './deciders.js';

type Step = (record: pb.BackupsRecord | undefined) => BackupEvent[];

const term = (backupId: string, ms: number) => ({ backupId, expireTime: timestampFromMs(ms) });
const after = (...steps: Step[]) =>
  steps.reduce<pb.BackupsRecord | undefined>(
    (record, step) => fold(backupKind, record, step(record), timestampFromMs(0)),
    undefined,
  );

describe('the hold on collection', () => {
  const both: Step[] = [(record) => start(record, term('a', 100)), (record) => start(record, term('b', 100))];

  it('lasts until the last backup has ended', () => {
    expect(backupsUnderWay(after(...both, (record) => end(record, 'a', { finished: true })))).toEqual(['b']);
  });

  it('expires unless it is renewed, and cannot be renewed afterwards', () => {
    const record = after(
      ...both,
      (now) => renew(now, term('b', 200)),
      (now) => expire(now, 150),
    );
    expect(backupsUnderWay(record)).toEqual(['b']);
    expect(() => renew(record, term('a', 300))).toThrow('did not renew');
  });
});

describe('an actor in a restored log', () => {
  const placement = { assignment: { worker: { name: 'w' } } };
  const capture = { worker: 'w' };
  const settled = (state: keyof typeof ActorState, fields: object, revert = false) => {
    const actor = create(pb.ActorRecordSchema, {
      metadata: { atespace: 'a' },
      state: ActorState[state],
      ...fields,
    });
    return settleActor(actor, { backupTime: 'noon', revert, operationId: 'o' }).map(({ $typeName }) =>
      $typeName.slice('torpor.v1.Actor'.length),
    );
  };

  it.each([
    ['RUNNING', { placement }, ['Crashed']],
    ['PAUSING', { placement }, ['Crashed']],
    ['PAUSED', { capture }, ['Crashed']],
    ['SUSPENDING', { capture }, ['Crashed']],
    ['RESUMING', { placement, capture }, ['Crashed']],
    ['RESUMING', { placement }, ['ResumeAborted']],
    ['SUSPENDED', {}, []],
    ['CRASHED', { capture }, []],
    ['REVERTING', { placement }, []],
    ['DELETING', { placement }, []],
    ['RUNNING', { placement, metadata: { atespace: goldenAtespace } }, ['Crashed', 'RevertStarted']],
  ] as const)('that was %s with %j gets %j', (state, fields, events) => {
    expect(settled(state, fields)).toEqual(events);
  });

  it('is reverted on request, but only from a crash of the restore', () => {
    expect(settled('RUNNING', { placement }, true)).toEqual(['Crashed', 'RevertStarted']);
    expect(settled('CRASHED', {}, true)).toEqual([]);
  });
});
