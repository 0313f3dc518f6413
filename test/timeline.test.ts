import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { ActorState, ObjectRefSchema, PointCause } from '#protocol';
import { connect } from '#sdk';
import { atespace, collect, eventually, ref, refusalOf, useInstallation } from '#test-harness';

// No worker caches a snapshot, so every wake shows that the store has it.
const site = useInstallation({ args: ['--workers', '1'], env: { TORPOR_WORKER_CACHE_MIB: '0' } });
const actor = ref('a');

const snapshots = () =>
  readdirSync(join(site.torpor.data, 'store/snapshots'), { recursive: true })
    .map(String)
    .filter((key) => key.includes('/'))
    .sort();

const counted = (count: number) => ({ memory: count, file: count });
const suspend = () => site.api.control.suspendActor({ actor });
const rewind = (point: string, requestId?: string) =>
  site.api.timeline.rewindActor({ actor, point, requestId });
const checkpoint = (name?: string) => site.api.timeline.checkpointActor({ actor, name });
const pointIds = async () => (await site.api.timeline.listPoints({ actor })).points.map(({ id }) => id);

async function torpor(...words: string[]) {
  const result = await site.torpor.cli(...words);
  if (result.code !== 0) throw new Error(result.stderr);
  return result;
}

let goldenObjects: string[];
beforeAll(() => {
  goldenObjects = snapshots();
});
beforeEach(() => site.createActor('a'));
afterEach(async () => {
  await site.deleteActors();
  // Without a sweep: events alone must get every point's data collected.
  await eventually(() => expect(snapshots()).toEqual(goldenObjects));
});

it('saves a running actor, rewinds its memory and files, undoes that, and tells who did it and why', async () => {
  await site.run('a', "fs.writeFileSync('/tmp/draft', 'first')");
  expect(await site.count('a')).toEqual(counted(1));
  const saved = await torpor('checkpoint', 'test/a', '--name', 'one', '--note', 'before the risk');
  expect(saved.stdout).toBe('actor test/a saved as point 1 (one)\n');
  expect(await site.eventsOf('a')).not.toContain('ActorSuspendStarted');
  await site.run('a', "fs.writeFileSync('/tmp/draft', 'second')");
  expect(await site.count('a')).toEqual(counted(2));

  expect(await torpor('rewind', 'a', '-a', 'test', '--to', 'one', '--note', 'it went wrong')).toMatchObject({
    stdout: 'actor test/a rewound to point 1 (one)\n',
    stderr: 'To undo this: torpor rewind test/a --to 2\n',
  });
  expect(await site.stateOf('a')).toBe('RUNNING');
  expect(await site.run('a', "fs.readFileSync('/tmp/draft', 'utf8')")).toBe('first');
  expect(await site.count('a')).toEqual(counted(2));

  const undone = await rewind('undo', 'once');
  expect(await site.count('a')).toEqual(counted(3));
  expect(await rewind('undo', 'once')).toMatchObject({ point: undone.point, undoPoint: '3' });
  expect(
    await site.run('a', "[fs.readFileSync('/tmp/draft', 'utf8'), fs.readFileSync('/data/count', 'utf8')]"),
  ).toEqual(['second', '3']);

  const { stdout } = await torpor('history', 'test/a');
  expect(stdout).toMatch(/Z +ResumeStarted +\S+ +- +request, on worker-0\n/);
  expect(stdout).toMatch(/Z +RewindStarted +root +1 +"it went wrong"\n/);
  expect(stdout).toMatch(
    /\n1 +one +\S+ +root +checkpoint +test\/workbench +memory,files +\S+ +- +before the risk\n/,
  );
  expect(stdout).toMatch(/\n2 +undo .* yes +it went wrong\n3 +undo /);

  const all = await site.api.timeline.getHistory({ actor });
  const last = await site.api.timeline.getHistory({ actor, limit: 3 });
  const rest = await site.api.timeline.getHistory({ actor, beforeSequence: last.entries[0]?.sequence });
  expect([last.more, rest.more, [...rest.entries, ...last.entries]]).toEqual([true, false, all.entries]);
});

it('holds requests during a rewind, loses none, and rewinds a crashed actor', async () => {
  await site.api.control.resumeActor({ actor });
  const taken = await Promise.all([checkpoint('start'), checkpoint(), checkpoint()]);
  expect(taken.map(({ point }) => point?.id).sort()).toEqual(['1', '2', '3']);

  const answers: number[] = [];
  let isOver = false;
  const calling = (async () => {
    while (!isOver) answers.push((await site.count('a')).memory);
  })();
  await eventually(() => expect(answers.length).toBeGreaterThan(2));
  const { undoPoint } = await rewind('start').finally(() => {
    isOver = true;
  });
  await calling;
  answers.push((await site.count('a')).memory);
  const before = answers.lastIndexOf(1);
  expect(before).toBeGreaterThan(2);
  expect(answers).toEqual(answers.map((_, index) => (index < before ? index + 1 : index - before + 1)));
  expect((await site.api.operator.describeActor({ actor })).reason).toBe('KEPT_AWAKE');

  await site.call('a', { path: '/exit' });
  await site.untilState('a', 'CRASHED');
  expect(await refusalOf(checkpoint())).toMatchObject({ reason: 'ACTOR_CRASHED' });
  expect((await rewind(undoPoint)).actor?.status?.state).toBe(ActorState.SUSPENDED);
  expect(await site.count('a')).toEqual(counted(before + 1));
});

it('keeps as many snapshots as it is told, and refuses a collected or unknown point unchanged', async () => {
  await checkpoint('new');
  await site.count('a');
  // It reaches an actor that is awake already.
  await site.api.settings.applyTemplateSettings({
    settings: { metadata: ref('workbench'), keepSnapshots: 1 },
  });
  await eventually(async () => expect(await site.eventsOf('a')).toContain('ActorTemplateSettingsRefreshed'));
  const oldest = `${(await suspend()).actor?.status?.externalSnapshot?.snapshotUri.split('/').at(-1)}/manifest`;
  expect(snapshots()).toContain(oldest);
  for (let round = 0; round < 2; round++) {
    await site.count('a');
    await suspend();
  }
  await eventually(async () => expect(await pointIds()).toEqual(['1', '3', '4']));
  await eventually(() => expect(snapshots()).not.toContain(oldest));
  await site.api.settings.deleteTemplateSettings({ actorTemplate: ref('workbench') });

  const unchanged = await site.getActor('a');
  expect(await site.torpor.cli('rewind', 'test/a', '--to', '2')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Point 2 of the actor "test/a" is no longer kept'),
  });
  expect(await refusalOf(rewind('lunch'))).toMatchObject({ code: 'NOT_FOUND', reason: 'POINT_NOT_FOUND' });
  expect(await site.getActor('a')).toEqual(unchanged);

  await site.api.storage.collectGarbage({});
  const { actor: asleep } = await rewind('3');
  expect(asleep?.status?.state).toBe(ActorState.SUSPENDED);
  expect(await site.count('a')).toEqual(counted(3));
  // That wake has seen that the template keeps none.
  await suspend();
  await eventually(async () => expect(await pointIds()).toEqual(['1', '5']));

  const usedBytes = async () =>
    (await site.api.quotas.getQuota({ atespace: { name: atespace } })).quota?.status?.used?.storedBytes ?? 0n;
  const withPoint = await usedBytes();
  expect((await torpor('forget', 'test/a', 'undo')).stdout).toBe('point 5 (undo) of test/a deleted\n');
  expect(await usedBytes()).toBeLessThan(withPoint);
});

it('forks a running actor into ones that go their own way, and outlive it', async () => {
  await site.api.settings.applyActorSettings({ settings: { metadata: actor, recover: 'auto' } });
  await site.count('a');
  const { stdout, stderr } = await torpor('fork', 'test/a', 'b', '--count', '2');
  expect(stdout).toBe(
    'actor test/b-1 forked from point 1 of test/a\nactor test/b-2 forked from point 1 of test/a\n',
  );
  expect(stderr).toMatch(/^warning: .*shares its random state/);
  expect(await site.eventsOf('a')).not.toContain('ActorSuspendStarted');
  expect(await site.count('a')).toEqual(counted(2));
  expect((await site.api.settings.getActorSettings({ actor: ref('b-1') })).settings?.recover).toBe('auto');

  const fork = (names: string[], more = {}) => site.api.timeline.forkActor({ actor, names, ...more });
  expect((await refusalOf(fork(['c', 'b-1']))).message).toContain('--at 1');
  await site.api.quotas.applyQuota({ quota: { metadata: { name: atespace }, actors: 4 } });
  expect(await refusalOf(fork(['c', 'd']))).toMatchObject({ reason: 'QUOTA_ACTORS' });
  expect(await pointIds()).toEqual(['1']);
  expect((await fork(['b-1', 'c'], { point: '1' })).actors).toHaveLength(2);
  await site.api.quotas.deleteQuota({ atespace: { name: atespace } });
  const [first, again] = [await fork(['d'], { requestId: 'x' }), await fork(['d'], { requestId: 'x' })];
  expect([again, first.point?.cause]).toEqual([first, PointCause.FORK]);

  await site.api.control.deleteActor({ actor, anyState: true });
  await site.api.storage.collectGarbage({});
  expect([await site.count('b-1'), await site.count('d')]).toEqual([counted(2), counted(3)]);
});

it('returns to the template of a point, for a caller who could have moved it there', async () => {
  const { access, control, settings } = site.api;
  await site.count('a');
  await control.pauseActor({ actor });
  await checkpoint('old');
  await site.createTemplate('next', {}, { command: ['/missing'] });
  await control.updateActor({
    actor: { ...(await site.getActor('a')), actorTemplate: create(ObjectRefSchema, ref('next')) },
  });

  const rules = [{ resource: 'actor', verbs: ['get', 'create', 'update'] }];
  await access.createPolicy({ policy: { metadata: { name: 'tender' }, rules } });
  await access.createUser({
    user: { metadata: { name: 'ann' }, policies: [{ policy: 'tender', atespace }] },
  });
  const ann = connect({ data: site.torpor.data, token: (await access.createToken({ user: 'ann' })).secret });
  await settings.applyTemplateSettings({ settings: { metadata: ref('workbench'), public: true } });
  expect((await refusalOf(ann.timeline.rewindActor({ actor, point: 'old' }))).message).toContain('invoke');
  await settings.deleteTemplateSettings({ actorTemplate: ref('workbench') });
  await settings.applyActorSettings({ settings: { metadata: actor, public: true } });
  expect((await refusalOf(ann.timeline.forkActor({ actor, names: ['b'] }))).message).toContain('invoke');
  const rewound = await ann.timeline.rewindActor({ actor, point: 'old' });
  ann.close();

  expect(rewound.actor?.actorTemplate?.name).toBe('workbench');
  expect(await site.count('a')).toEqual(counted(2));
  expect((await site.api.timeline.listPoints({ actor })).points.at(-1)).toMatchObject({
    principal: 'user:ann',
    template: ref('next'),
  });
  await site.untilGolden('next');
  expect(await site.api.check.check({})).toMatchObject({ consistent: true, findings: [] });
  expect((await collect(site.api.log.verifyLog({}))).flatMap(({ mismatches }) => mismatches)).toEqual([]);
});
