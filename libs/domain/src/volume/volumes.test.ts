import { create } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { VolumePhase } from '#protocol';
import { actorKind } from '../actor/actor-kind.js';
import { fold } from '../kind.js';
import { phaseOf, storageClasses, storageClassKind, storedByVolume, volumeKind, volumes } from './index.js';

const ceilingBytes = 2 ** 34;
const alice = { atespace: 'shop', name: 'alice', uid: '11111111-2222-4333-8444-555555555555' };
const bob = { atespace: 'shop', name: 'bob', uid: 'bob' };

/** Runs deciders one after the other, as commands. */
const after =
  (kind) =>
  (state, ...commands) =>
    commands.reduce((current, decide) => {
      const events = decide(current);
      return events.length > 0 ? fold(kind, current, events, timestampNow()) : current;
    }, state);
const [classesAfter, volumeAfter] = [after(storageClassKind), after(volumeKind)];

function reasonOf(decide) {
  try {
    return decide();
  } catch (error) {
    return error.reason ?? error;
  }
}

const addClass = (name, fields) => (record) =>
  storageClasses.add(record, create(pb.StorageClassSchema, { metadata: { name }, ...fields }), name);
const classes = classesAfter(
  undefined,
  addClass('scratch', { driver: 'local', maxCapacity: '1Gi', reclaim: 'retain' }),
);

const reserve = (fields, more = {}) =>
  volumes.reserve(undefined, {
    ...{ classes, ceilingBytes, uid: 'v', ...more },
    volume: create(pb.PersistentVolumeSchema, {
      metadata: { atespace: 'shop', name: 'v' },
      capacity: '1Gi',
      ...fields,
    }),
  });
const made = (fields = {}, more = {}) =>
  volumeAfter(
    undefined,
    () => reserve(fields, more),
    (volume) => volumes.settle(volume, undefined),
  );
const content = (id, usedBytes = 0n) =>
  create(pb.VolumeContentSchema, { snapshot: { id, objects: [`snapshots/${id}/manifest`] }, usedBytes });

const claim = (actor) => (volume) => volumes.claim(volume, actor, 'work');
const attach =
  (epoch, worker = 'w1', actor = alice) =>
  (volume) =>
    volumes.attach(volume, { actor, epoch, worker, newStayId: `stay-${epoch}` });
const startSave =
  (epoch, snapshotId, checkpointId = '') =>
  (volume) =>
    volumes.startSave(volume, { ...alice, epoch }, { snapshotId, checkpointId });
const saved =
  (snapshotId, checkpointId = '') =>
  (volume) =>
    volumes.concludeSave(volume, { snapshotId, checkpointId }, content(snapshotId));
const release = (epoch) => (volume) => volumes.release(volume, { ...alice, epoch });
const force = (volume) => volumes.detach(volume, { force: true });
const inUse = (fields = {}, more = {}) => volumeAfter(made(fields, more), claim(alice), attach(1));

describe('storage classes', () => {
  const defaultsOf = (record) =>
    storageClasses.classesIn(record).flatMap(({ isDefault, metadata }) => (isDefault ? metadata.name : []));

  it('have one default, which a new one demotes', () => {
    expect([defaultsOf(undefined), defaultsOf(classes)]).toEqual([['standard'], ['standard']]);
    const second = classesAfter(classes, addClass('fast', { driver: 'store', isDefault: true }));
    expect(defaultsOf(second)).toEqual(['fast']);
    const back = { ...storageClasses.get(second, 'standard'), isDefault: true };
    expect(defaultsOf(classesAfter(second, (record) => storageClasses.update(record, back)))).toEqual([
      'standard',
    ]);
  });

  it('say so when the default has been deleted', () => {
    const without = classesAfter(classes, (record) => storageClasses.remove(record, 'standard'));
    expect(() => reserve({}, { classes: without })).toThrow(
      'no default storage class. Have the operator create it, or use one of: scratch',
    );
  });

  it.each([
    ['UNKNOWN_DRIVER', 'a', { driver: 'constructor' }],
    ['NOT_SUPPORTED_BY_DRIVER', 'a', { driver: 'local', storageLocation: 's3://bucket' }],
    ['CAPACITY_OUT_OF_RANGE', 'a', { driver: 'store', maxCapacity: '100' }],
    ['NAME_RESERVED', 'default', { driver: 'store' }],
    ['ALREADY_EXISTS', 'standard', { driver: 'store' }],
  ])('refuse with %s', (reason, name, fields) => {
    expect(reasonOf(() => addClass(name, fields)(undefined))).toBe(reason);
  });
});

describe('a new volume', () => {
  const snapshot = create(pb.VolumeSnapshotRecordSchema, {
    capacity: '2Gi',
    content: content('s', 5n << 20n),
  });

  it('takes from its class and its snapshot what it leaves open', () => {
    expect(made({ storageClass: 'scratch' }).spec).toMatchObject({ reclaim: 'retain' });
    const restored = made({ capacity: '', sourceSnapshot: 's' }, { snapshot });
    expect(restored.spec).toMatchObject({ storageClass: 'standard', capacity: '2Gi', reclaim: 'delete' });
    expect(volumeKind.holds(restored)).toEqual(['snapshots/s/manifest']);
  });

  it.each([
    ['STORAGE_CLASS_MISSING', { storageClass: 'gold' }],
    ['CAPACITY_MISSING', { capacity: '' }],
    ['CAPACITY_OUT_OF_RANGE', { capacity: '10' }],
    ['CAPACITY_OUT_OF_RANGE', { capacity: '17Gi' }],
    ['CAPACITY_OUT_OF_RANGE', { capacity: '2Gi', storageClass: 'scratch' }],
    ['CAPACITY_OUT_OF_RANGE', { capacity: '4Mi', sourceSnapshot: 's' }, { snapshot }],
    ['VOLUME_SNAPSHOT_MISSING', { sourceSnapshot: 's' }],
    ['NOT_SUPPORTED_BY_DRIVER', { worker: 'w1' }],
  ])('is refused with %s for %j', (reason, fields, more = {}) => {
    expect(reasonOf(() => reserve(fields, more))).toBe(reason);
  });

  it('is undone if its snapshot goes before it holds the data', () => {
    const pending = volumeAfter(undefined, () => reserve({ sourceSnapshot: 's' }, { snapshot }));
    expect(volumes.refusalOfSnapshot(pending, snapshot)).toBeUndefined();
    expect(volumes.refusalOfSnapshot(pending, undefined)?.reason).toBe('VOLUME_SNAPSHOT_MISSING');
  });
});

describe('the one writer', () => {
  it.each([
    ['another actor claims it', 'VOLUME_IN_USE', [], claim(bob)],
    ['another actor attaches it', 'VOLUME_IN_USE', [], attach(9, 'w1', bob)],
    ['an earlier epoch attaches it', 'VOLUME_BUSY', [attach(2)], attach(1)],
    ['it is attached elsewhere while unsaved', 'VOLUME_BUSY', [], attach(2, 'w2')],
    ['an epoch that was saved attaches it again', 'VOLUME_BUSY', [startSave(1, 's'), saved('s')], attach(1)],
    ['it is attached during a forced detach', 'VOLUME_IN_USE', [force], attach(2)],
    ['it is released while unsaved', 'VOLUME_BUSY', [], release(1)],
    ['it is released for an earlier epoch', 'VOLUME_BUSY', [startSave(1, 's'), saved('s')], release(0)],
  ])('stays so when %s', (_story, reason, history, command) => {
    expect(reasonOf(() => command(volumeAfter(inUse(), ...history)))).toBe(reason);
  });

  it.each([
    ['a repeated attach', [], attach(1)],
    ['a save for an earlier epoch', [attach(2)], startSave(1, 's')],
    ['the end of a save that a wake overtook', [startSave(1, 's'), attach(2)], saved('s')],
    ['a second last save', [startSave(1, 's')], startSave(1, 't')],
    ['a checkpoint after the last save has begun', [startSave(1, 's')], startSave(1, 't', 'c')],
    ["the repeated end of a checkpoint's save", [startSave(1, 's', 'c'), saved('s', 'c')], saved('s', 'c')],
    [
      'giving up for an earlier epoch',
      [attach(2)],
      (volume) => volumes.giveUpStay(volume, { ...alice, epoch: 1 }),
    ],
  ])('is not disturbed by %s', (_story, history, command) => {
    expect(command(volumeAfter(inUse(), ...history))).toEqual([]);
  });

  it.each([
    ['the last save', ''],
    ['the late save of an earlier checkpoint', 'earlier'],
  ])('fails a checkpoint whose save was overtaken by %s', (_story, checkpointId) => {
    const overtaken = volumeAfter(inUse(), startSave(1, 's', 'c'), startSave(1, 't', checkpointId));
    expect(reasonOf(() => saved('s', 'c')(overtaken))).toBe('VOLUME_BUSY');
  });

  it('holds both the parent and the upload during a save, and moves only after the last', () => {
    const checkpointed = volumeAfter(inUse(), startSave(1, 's', 'c'), saved('s', 'c'), startSave(1, 't'));
    expect([checkpointed.stay.worker, volumeKind.holds(checkpointed)]).toEqual([
      'w1',
      ['snapshots/s/manifest', 'snapshots/t/'],
    ]);
    const moved = volumeAfter(checkpointed, saved('t'), attach(2, 'w2'));
    expect([moved.stay.id, volumeKind.holds(moved)]).toEqual(['stay-2', ['snapshots/t/manifest']]);
  });
});

describe('reclaiming', () => {
  const idle = (fields, owner) => volumeAfter(made(fields, { owner }), claim(alice));
  const reclaim = (volume) => volumes.reclaim(volume, alice);

  it.each([
    ['its own', idle({}, alice), undefined],
    ['its own that is retained', idle({ reclaim: 'retain' }, alice), 'RELEASED'],
    ['one that a user made', idle({}), 'AVAILABLE'],
    ['one that was made for another', idle({}, bob), 'AVAILABLE'],
    ['one that is being taken from it', volumeAfter(idle({}, alice), force), 'AVAILABLE'],
  ])('deals with %s when an actor is deleted', (_story, volume, phase) => {
    const kept = volumeAfter(volume, reclaim);
    expect(kept && VolumePhase[phaseOf(volumeAfter(kept, release(0)))]).toBe(phase);
  });

  it('spares a volume that another actor has had since', () => {
    expect(reclaim(volumeAfter(idle({}, alice), release(0), claim(bob)))).toEqual([]);
  });
});

describe('provisioning', () => {
  const failure = { code: 'UNAVAILABLE', reason: 'DISK_FULL', message: 'full' };
  const start = (volume) => volumes.startProvisioning(volume, { id: 's', worker: 'w1' });
  const end = (outcome) => (volume) => volumes.concludeProvisioning(volume, 's', outcome);
  const fiveFailures = Array.from({ length: 5 }, () => [start, end(failure)]).flat();
  const phaseAfter = (volume, ...commands) => VolumePhase[phaseOf(volumeAfter(volume, ...commands))];
  const named = made({ storageClass: 'scratch', worker: 'w1' });

  it('fails, stalls, and begins again at a retry', () => {
    expect([
      phaseAfter(named),
      phaseAfter(named, start),
      phaseAfter(named, start, end(failure)),
      phaseAfter(named, ...fiveFailures),
      phaseAfter(named, ...fiveFailures, volumes.retry),
      phaseAfter(named, start, end(failure), start, end()),
    ]).toEqual(['PENDING', 'PROVISIONING', 'FAILED', 'STALLED', 'PENDING', 'AVAILABLE']);
    expect(reasonOf(() => start(volumeAfter(named, ...fiveFailures)))).toBe('VOLUME_STALLED');
    expect(reasonOf(() => volumes.retry(named))).toBe('VOLUME_NOT_FAILED');
  });

  it('never stalls a volume that any worker may take', () => {
    expect(phaseAfter(made({ storageClass: 'scratch' }), ...fiveFailures)).toBe('FAILED');
  });

  it('counts a local volume as full, and keeps two on different workers from one actor', () => {
    const provisioned = volumeAfter(named, start, end());
    expect(storedByVolume(provisioned)).toEqual({ v: 2 ** 30 });
    expect(volumes.pinAmong([inUse(), provisioned])).toEqual({ volume: 'v', worker: 'w1' });
    expect(
      reasonOf(() => volumes.pinAmong([provisioned, made({ storageClass: 'scratch', worker: 'w2' })])),
    ).toBe('VOLUMES_APART');
  });
});

describe("the names of an actor's own volumes", () => {
  const namesOf = (name, ...mounts) => {
    const template = { volumes: mounts.map((mount) => ({ name: mount, externalVolumeTemplate: {} })) };
    const actor = create(pb.ActorRecordSchema, { metadata: { ...alice, name }, template });
    return volumes.wishesOf(actor).map((wish) => wish.name);
  };

  it('are valid and distinct, however long the names that they are made of', () => {
    expect(namesOf('alice', 'work')).toEqual(['alice-work-555555555555']);
    for (let length = 40; length <= 63; length++) {
      const names = namesOf('a'.repeat(length), 'work', 'work2');
      expect(new Set(names).size).toBe(2);
      for (const name of names) expect(name).toMatch(/^[a-z0-9][-a-z0-9]{0,61}[a-z0-9]$/);
    }
  });

  it('are remembered for its deletion, also when its template no longer has their mounts', () => {
    const [work, cache] = ['alice-work-555555555555', 'alice-cache-555555555555'];
    const bound = (volume) => () => [create(pb.ActorVolumesBoundSchema, { volumes: [{ volume }] })];
    const formerAfter = (...names) =>
      after(actorKind)(create(pb.ActorRecordSchema, { metadata: alice }), ...names.map(bound)).formerVolumes;
    expect(formerAfter(work, 'chosen', cache)).toEqual([work]);
    expect(formerAfter(work, cache, work)).toEqual([cache]);
  });
});

describe("a choice of volumes in an actor's settings", () => {
  const template = { volumes: ['work', 'logs'].map((name) => ({ name, externalVolumeTemplate: {} })) };

  it.each([
    [undefined, 'CRASHED', 'work', 'other'],
    ['ACTOR_PAUSED', 'PAUSED', 'work', 'other'],
    ['NO_SUCH_EXTERNAL_VOLUME', 'SUSPENDED', 'data', 'other'],
    ['VOLUME_IN_USE', 'SUSPENDED', 'work', 'alice-logs-555555555555'],
  ])('gets the refusal %s when it is %s, for %s as %s', (reason, state, name, volume) => {
    const actor = create(pb.ActorRecordSchema, { metadata: alice, template, state: pb.ActorState[state] });
    const choice = create(pb.VolumeChoiceSchema, { name, volume, volumeUid: 'v' });
    expect(reasonOf(() => volumes.checkChoices(actor, [choice]))).toBe(reason);
  });
});
