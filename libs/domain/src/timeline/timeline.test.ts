import { create, toBinary } from '@bufbuild/protobuf';
import { TimestampSchema } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, PointCause } from '#protocol';
import { given, outcomeOf } from '#test-harness';
import {
  type ActorEvent,
  actorKind,
  actors,
  fold,
  objectsNeededBy,
  type PointEvent,
  pointKind,
  points,
  storedByPoint,
} from '../index.js';

const { FULL, DATA } = pb.SnapshotContentScope;
const time = create(TimestampSchema, { seconds: 1n });
const context = { principal: 'ann', targetIsKept: true };
const checkpoint = { cause: PointCause.CHECKPOINT, principal: 'ann' };
const templateOf = (uid: string) => ({
  metadata: { atespace: 'team', name: uid, uid },
  containers: [{ image: `image@sha256:${uid.at(-1)?.repeat(64)}` }],
  snapshotConfig: { onPause: FULL, onCommit: FULL },
});

const after = (actor: ActorRecord | undefined, ...events: ActorEvent[]) =>
  fold(actorKind, actor, events, time) as ActorRecord;
const typesOf = (events: { $typeName: string }[]) =>
  events.map(({ $typeName }) => $typeName.split('.').at(-1));

const created = given<ActorRecord, ActorEvent>(
  actorKind,
  create(pb.ActorReservedSchema, {
    actor: { metadata: { atespace: 'team', name: 'bot', uid: 'u' } },
    template: templateOf('t1'),
  }),
  create(pb.ActorCreatedSchema),
);

const running = (actor: ActorRecord) =>
  after(
    actor,
    create(pb.ActorResumeStartedSchema, {
      operationId: 'wake',
      placement: { epoch: actor.epoch + 1, assignment: { worker: { name: 'w' } } },
      templateSettings: actor.templateSettings,
    }),
    create(pb.ActorResumedSchema),
  );

const storedAs = (id: string) =>
  create(pb.ActorSuspendedSchema, {
    snapshot: { id, scope: FULL, templateUid: 't1', objects: [`snapshots/${id}/manifest`], bytes: 5n },
  });

/** Wakes it and suspends it again. */
function cycled(actor: ActorRecord, id: string) {
  const awake = running(actor);
  const suspending = after(awake, ...actors.suspend(awake, { operationId: id }));
  return after(suspending, ...actors.withTimeline(suspending, [storedAs(id)], context));
}

const keeping = (actor: ActorRecord, keepSnapshots: number) =>
  after(actor, create(pb.ActorSettingsAppliedSchema, { settings: { keepSnapshots } }));

const kept = (actor: ActorRecord) => after(actor, ...actors.keepPoint(actor, checkpoint));

/** The record of its newest point, pending. */
const reserved = (actor: ActorRecord) =>
  given<pb.PointRecord, PointEvent>(
    pointKind,
    ...points.reserve(undefined, {
      actor,
      unfiled: actor.timeline?.unfiled.at(-1) as pb.UnfiledPoint,
      uid: 'p',
    }),
  );

const filed = (actor: ActorRecord) =>
  after(
    actor,
    ...(actor.timeline?.unfiled ?? []).flatMap(({ point }) => actors.filePoint(actor, `${point?.id}`)),
  );

const rewind = (actor: ActorRecord, target: pb.PointRecord, requestId = 'r') =>
  actors.rewind(actor, { operationId: 'rewind', target, principal: 'ann', note: '', requestId });

describe('keepSnapshots', () => {
  it('leaves no trace in an actor that keeps nothing', () => {
    const actor = cycled(cycled(created, 's1'), 's2');
    expect(actor.timeline).toBeUndefined();
    expect(actors.leavesPoints({ state: actor, events: [storedAs('s2')] })).toBe(false);
  });

  it('also keeps the snapshot that the actor had when it was set, once', () => {
    const actor = cycled(cycled(keeping(cycled(created, 's1'), 2), 's2'), 's3');
    expect(
      actor.timeline?.unfiled.map(({ point, content }) => [point?.cause, content?.snapshot?.id]),
    ).toEqual([
      [PointCause.EARLIER, 's1'],
      [PointCause.SUSPEND, 's2'],
      [PointCause.SUSPEND, 's3'],
    ]);
  });

  it("takes the template's value unless the actor has its own, which may be 0", () => {
    const actor = { ...created, templateSettings: create(pb.TemplateSettingsSchema, { keepSnapshots: 3 }) };
    expect([actor, keeping(actor, 0)].map(actors.keepSnapshotsOf)).toEqual([3, 0]);
  });

  it('does not grow the record with the number of points', () => {
    let actor = keeping(created, 100);
    const sizes = Array.from({ length: 99 }, (_, index) => {
      actor = filed(cycled(actor, `s${100 + index}`));
      return toBinary(pb.ActorRecordSchema, actor).length;
    });
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThan(8);
  });

  it('goes on suspending while no point can be filed, and carries only so many', () => {
    let actor = keeping(created, 100);
    for (let index = 0; index < 20; index++) actor = cycled(actor, `s${index}`);
    expect([actor.snapshot?.id, actor.timeline?.unfiled.length]).toEqual(['s19', 8]);
    expect(outcomeOf(actorKind, () => actors.keepPoint(actor, checkpoint))).toBe('ABORTED');
  });
});

describe('the limits', () => {
  const many = (count: number, cause: PointCause, name = (_index: number) => '') =>
    Array.from({ length: count }, (_, index) => ({ cause, name: name(index) }));
  const surplusOf = (list: { cause: PointCause; name: string }[], keepSnapshots: number) =>
    points
      .surplusOf(
        list.map((point, index) => create(pb.PointSchema, { ...point, id: String(index + 1) })),
        keepSnapshots,
      )
      .map(({ id }) => Number(id))
      .reverse();
  const asked = [PointCause.CHECKPOINT, PointCause.REWIND, PointCause.FORK, PointCause.UPGRADE].flatMap(
    (cause) => many(1, cause),
  );

  it.each([
    ['suspends push out only suspends', [...asked, ...many(5, PointCause.SUSPEND)], 2, [5, 6]],
    ['0 keeps none of them', [...asked, ...many(2, PointCause.PERIODIC)], 0, [5, 6]],
    ['rewinds push out only rewinds', [...asked, ...many(8, PointCause.REWIND)], 0, [2]],
    [
      'checkpoints without a name spare one with',
      [...many(1, PointCause.CHECKPOINT, () => 'a'), ...many(33, PointCause.CHECKPOINT)],
      0,
      [2],
    ],
    [
      'a name that is used again counts once',
      many(35, PointCause.CHECKPOINT, (index) => (index ? 'b' : 'a')),
      0,
      [2],
    ],
    ['names are bounded too', many(33, PointCause.CHECKPOINT, (index) => `n${index}`), 0, [1]],
  ])('%s', (_, list, keepSnapshots, expected) => expect(surplusOf(list, keepSnapshots)).toEqual(expected));
});

describe('a point', () => {
  const actor = kept(cycled(created, 's1'));
  const record = reserved(actor);

  it("holds its snapshot and its template's image, and is counted, backed up and checked", () => {
    expect(pointKind.holds?.(record)).toEqual(['snapshots/s1/manifest', `blobs/sha256/${'1'.repeat(64)}`]);
    expect(storedByPoint(record)).toEqual({ s1: 5 });
    const needed = { store: '', key: 'snapshots/s1/manifest' };
    expect(objectsNeededBy({ ...record, pending: false } as pb.PointRecord)).toEqual([needed]);
    expect(objectsNeededBy(cycled(actor, 's2'))).toContainEqual(needed);
  });

  it.each([
    ['carries it', actor, 'PointFiled'],
    ['has let go of it', filed(actor), 'PointDeleted'],
    ['is being deleted', after(actor, create(pb.ActorDeleteStartedSchema)), 'PointDeleted'],
    ['is gone', undefined, 'PointDeleted'],
  ])('is settled by whether its actor %s', (_, owner, event) =>
    expect(typesOf(points.settle(record, owner))).toEqual([event]),
  );

  it('has no memory where the actor would boot afresh', () => {
    const moved = after(actor, create(pb.ActorTemplateChangedSchema, { template: templateOf('t2') }));
    const restarted = after(actor, create(pb.ActorRestartRequestedSchema));
    const scopes = [actor, moved, restarted, created].map((each) => reserved(kept(each)).point?.scope);
    expect(scopes).toEqual([FULL, DATA, DATA, pb.SnapshotContentScope.UNSPECIFIED]);
  });

  it.each([
    ['1', 'POINT_COLLECTED'],
    ['2', 'POINT_NOT_FOUND'],
    ['0', 'POINT_NOT_FOUND'],
    ['01', 'POINT_NOT_FOUND'],
    ['lunch', 'POINT_NOT_FOUND'],
  ])('that is missing as "%s" is %s', (text, reason) =>
    expect(points.missing(actor, text).reason).toBe(reason),
  );
});

describe('a rewind', () => {
  const first = kept(cycled(created, 's1'));
  const target = reserved(first);
  const asleep = cycled(filed(first), 's2');
  const awake = running(asleep);
  const suspending = after(awake, ...rewind(awake, target));

  it('saves a running actor first, and ends in the commit of that suspend', () => {
    expect(suspending.state).toBe(ActorState.SUSPENDING);
    expect(typesOf(actors.withTimeline(suspending, [storedAs('s3')], context))).toEqual([
      'ActorSuspended',
      'ActorPointKept',
      'ActorRewound',
    ]);
  });

  it('makes wakes wait, also those by command, and refuses a revert meanwhile', () => {
    for (const actor of [suspending, after(asleep, ...rewind(asleep, target))]) {
      for (const cause of [pb.WakeCause.REQUEST, pb.WakeCause.COMMAND])
        expect(actors.resume(actor, { operationId: 'wake', cause })).toEqual([]);
      expect(outcomeOf(actorKind, () => actors.revert(actor, { operationId: 'x' }))).toBe('ABORTED');
    }
  });

  it('lapses with a suspend that is aborted or ends in a crash', () => {
    const crashed = create(pb.ActorCrashedSchema, { crash: { reason: 'DISK_LIMIT' } });
    for (const outcome of [[create(pb.ActorSuspendAbortedSchema)], [storedAs('s3'), crashed]]) {
      expect(actors.withTimeline(suspending, outcome, context)).toEqual(outcome);
      expect(actorKind.holds?.(after(suspending, ...outcome))).not.toContain('snapshots/s1/manifest');
    }
  });

  it('is done once for a request', () => {
    const done = after(suspending, ...actors.withTimeline(suspending, [storedAs('s3')], context));
    expect([rewind(done, target), typesOf(rewind(done, target, 'other'))]).toEqual([
      [],
      ['ActorRewindStarted'],
    ]);
  });
});

describe('a checkpoint that a caller waits for', () => {
  const awake = running(cycled(created, 's1'));
  const begun = (actor: ActorRecord, snapshotId: string) =>
    after(actor, create(pb.ActorCheckpointStartedSchema, { snapshotId }));
  const ended = (actor: ActorRecord) =>
    after(actor, create(pb.ActorCheckpointedSchema, { snapshot: { id: actor.checkpointId } }));

  it('is met by a snapshot that began after the call, and not by one that was under way', () => {
    const busy = begun(awake, 'c1');
    const later = [awake, ended(busy), ended(begun(ended(busy), 'c2'))];
    expect(later.map((actor) => actors.isSavedSince(actor, busy))).toEqual([false, false, true]);
  });

  it('pushes aside only the checkpoint that it names', () => {
    const start = (replaces?: string) =>
      actors.startCheckpoint(begun(awake, 'c1'), { epoch: awake.epoch, snapshotId: 'c2', replaces }).length;
    expect([start(''), start('c1'), start()]).toEqual([0, 1, 1]);
  });
});

describe('a fork', () => {
  const source = after(
    kept(cycled(created, 's1')),
    create(pb.ActorSettingsAppliedSchema, { settings: { metadata: created.metadata, port: 81 } }),
    create(pb.ActorEgressPolicySetSchema, { uid: 'old' }),
    create(pb.ActorHeldSchema),
  );
  const identity = { atespace: 'team', name: 'twin', uid: 'v' };
  const command = { identity, source, from: reserved(source), requestId: 'r', egressPolicyUid: 'new' };
  const fork = after(undefined, ...actors.reserveFork(undefined, command));

  it("has the point's snapshot and the source's settings and egress policy, and not its hold or its points", () => {
    expect(fork.hold).toBeUndefined();
    expect(fork).toMatchObject({
      pending: true,
      snapshot: { id: 's1' },
      settings: { port: 81, metadata: identity },
      egressPolicy: { metadata: { uid: 'new' } },
      timeline: { count: 0, unfiled: [] },
    });
  });

  it('may find its name taken only by a fork of the same point', () => {
    const again = (current: ActorRecord, from = command.from) =>
      outcomeOf(actorKind, () => actors.reserveFork(current, { ...command, from }));
    expect([again(fork), again(fork, reserved(kept(source))), again(created)]).toEqual([
      [],
      'ALREADY_EXISTS',
      'ALREADY_EXISTS',
    ]);
  });

  it('is undone unless its point is still there once it holds the data', () => {
    expect(actors.originOf(fork)).toEqual({ atespace: 'team', name: command.from.metadata?.name });
    const points = [{ ...command.from, pending: false }, command.from, undefined];
    expect(points.map((point) => actors.refusalOfOrigin(point)?.reason)).toEqual([
      undefined,
      'POINT_COLLECTED',
      'POINT_COLLECTED',
    ]);
  });
});
