import { create } from '@bufbuild/protobuf';
import { ActorState, ObjectRefSchema, ResumeSource, SnapshotContentScope, TagScope } from '#protocol';
import { eventually, ref, refusalOf, sandboxProcesses, useInstallation } from '#test-harness';

const site = useInstallation({ args: ['--workers', '1'], env: { TORPOR_GOLDEN_WARMUP_SECONDS: '4' } });
afterEach(() => site.deleteActors());

const { DATA, FULL } = SnapshotContentScope;
const suspend = (name: string) => site.api.control.suspendActor({ actor: ref(name) });
const applySettings = (name: string, settings: object) =>
  site.api.settings.applyActorSettings({ settings: { metadata: ref(name), ...settings } });

/** The same for all actors that stem from one boot. */
const bootOf = (name: string, headers?: Record<string, string>) =>
  site.json(name, { path: '/run', method: 'POST', body: 'performance.timeOrigin', headers });

const withStorage = (snapshotConfig: object) => ({
  snapshotConfig: { storageLocation: 'torpor://default', ...snapshotConfig },
});

describe('a golden snapshot', () => {
  it('is a published tag, which new actors borrow and share their random state from', async () => {
    const { goldenTag } = await site.untilGolden('workbench');
    const tag = await site.api.control.getTag({ tag: goldenTag });
    expect(tag).toMatchObject({ scope: TagScope.PUBLISHED, metadata: { atespace: 'ate-golden' } });

    const [a] = [await site.createActor('a'), await site.createActor('b')];
    expect(a.status?.externalSnapshot).toEqual(tag.status?.snapshot);
    expect(a.sourceTag).toBeUndefined();
    expect(await site.run('a', 'Math.random()')).toBe(await site.run('b', 'Math.random()'));
    expect(await site.count('a')).toEqual({ memory: 1, file: 1 });
    expect(await site.count('b')).toEqual({ memory: 1, file: 1 });
  });

  it('is not used with start: boot, nor by default in another atespace', async () => {
    const { control, settings } = site.api;
    for (const name of ['clone', 'fresh']) await site.createActor(name);
    await applySettings('fresh', { start: 'boot' });
    const golden = await bootOf('clone');
    expect(await bootOf('fresh')).not.toBe(golden);

    await control.createAtespace({ atespace: { metadata: { name: 'tenant' } } });
    const sharesGolden = [];
    for (const start of ['', 'golden']) {
      const metadata = { atespace: 'tenant', name: 'a' };
      await control.createActor({ actor: { metadata, actorTemplate: ref('workbench') } });
      await settings.applyActorSettings({ settings: { metadata, start } });
      sharesGolden.push((await bootOf('a', { 'ate-target-actor': 'tenant/a' })) === golden);
      await control.deleteActor({ actor: metadata, anyState: true });
    }
    expect(sharesGolden).toEqual([false, true]);
  });

  it('outlives its template for the actors that borrowed it', async () => {
    const { goldenTag } = await site.readyTemplate('brief');
    await site.createActor('a', 'brief');
    await site.api.control.deleteActorTemplate({ actorTemplate: ref('brief') });
    expect(await refusalOf(site.api.control.getTag({ tag: goldenTag }))).toMatchObject({ code: 'NOT_FOUND' });
    await site.api.storage.collectGarbage({});
    expect(await site.count('a')).toEqual({ memory: 1, file: 1 });
  });
});

describe('a golden build', () => {
  it('reports a program that crashes, for good', async () => {
    const { errorMessage, goldenTag } = await site.readyTemplate(
      'broken',
      {},
      { command: ['node', '-e', 'throw "oh no"'] },
    );
    expect([errorMessage, goldenTag]).toEqual([
      expect.stringMatching(/^GoldenActorCrashed: .*oh no/s),
      undefined,
    ]);
  });

  it('is cleared away with its template', async () => {
    const { metadata } = await site.createTemplate(
      'endless',
      {},
      { wakeupProbe: { httpGet: { port: 81 }, timeoutSeconds: 600 } },
    );
    const actor = { atespace: 'ate-golden', name: metadata?.uid };
    await eventually(async () =>
      expect((await site.api.control.getActor({ actor })).status?.state).toBe(ActorState.RESUMING),
    );
    await site.api.control.deleteActorTemplate({ actorTemplate: ref('endless') });
    expect((await site.api.control.listActors({ atespace: 'ate-golden' })).actors).toEqual([]);
    expect(sandboxProcesses(site.torpor.data)).toEqual([]);
  });

  it.each(['SIGINT', 'SIGKILL'] as const)(
    'warms a program without a probe up, and goes on after %s',
    async (signal) => {
      const name = signal.toLowerCase();
      await site.createTemplate(name, {}, { wakeupProbe: undefined });
      await eventually(async () => {
        const { status } = await site.api.control.getActorTemplate({ actorTemplate: ref(name) });
        expect(status?.goldenSnapshotStatus?.takeGoldenSnapshotAt).toBeDefined();
      });
      await site.restart(signal);

      expect(await site.untilGolden(name)).toMatchObject({ errorMessage: '' });
      await site.createActor('a', name);
      expect(await site.count('a')).toEqual({ memory: 1, file: 1 });
    },
  );

  it('has its atespace to itself', async () => {
    const actor = { metadata: { atespace: 'ate-golden', name: 'mine' }, actorTemplate: ref('workbench') };
    expect(await refusalOf(site.api.control.createActor({ actor }))).toMatchObject({
      reason: 'ATESPACE_RESERVED',
    });
  });
});

describe('the wake hook', () => {
  it('is called after each restore, before traffic, and not after a boot', async () => {
    const { metadata } = await site.createActor('a');
    await site.createActor('fresh');
    await applySettings('a', { wakeHook: '/reseed' });
    await applySettings('fresh', { wakeHook: '/reseed', start: 'boot' });
    const call = {
      method: 'POST',
      ...ref('a'),
      uid: metadata?.uid,
      seed: expect.stringMatching(/^[0-9a-f]{64}$/),
    };

    expect(await site.run('a', 'woken')).toEqual([call]);
    await suspend('a');
    const calls = await site.run('a', 'woken');
    expect(calls).toEqual([call, call]);
    expect(calls[0].seed).not.toBe(calls[1].seed);
    expect(await site.run('fresh', 'globalThis.woken')).toBeNull();
  });

  it('keeps traffic from a program that refuses it', async () => {
    await site.createActor('a');
    await applySettings('a', { wakeHook: '/refuse' });
    expect(await site.call('a')).toMatchObject({ status: 503 });
    expect((await site.getActor('a')).status?.crash?.message).toMatch(/wake hook, POST \/refuse.*500/);
  });
});

describe('the data scope', () => {
  it('keeps the durable directories alone, and boots afresh over them', async () => {
    await site.readyTemplate('data', withStorage({ onCommit: DATA }));
    await site.createActor('a', 'data');
    await site.count('a');
    await site.run('a', 'fs.writeFileSync("/app/note", "")');
    await site.api.control.pauseActor({ actor: ref('a') });
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });

    await site.api.control.pauseActor({ actor: ref('a') });
    expect((await suspend('a')).actor?.status?.externalSnapshot?.contentScope).toBe(DATA);
    expect(await site.count('a')).toEqual({ memory: 1, file: 3 });
    expect(await site.run('a', 'fs.existsSync("/app/note")')).toBe(false);
  });

  it('can put them under the golden memory, also for an actor older than that', async () => {
    await site.createTemplate(
      'onto',
      withStorage({ onPause: DATA, onCommit: DATA, onResume: { fromData: ResumeSource.GOLDEN } }),
      { wakeupProbe: undefined },
    );
    expect((await site.createActor('early', 'onto')).status?.externalSnapshot).toBeUndefined();
    await site.count('early');
    await site.untilGolden('onto');
    await site.createActor('late', 'onto');
    const golden = await bootOf('late');
    expect(await bootOf('early')).not.toBe(golden);

    await site.api.control.pauseActor({ actor: ref('early') });
    expect([await site.count('early'), await bootOf('early')]).toEqual([{ memory: 1, file: 2 }, golden]);
    await suspend('early');
    expect([await site.count('early'), await bootOf('early')]).toEqual([{ memory: 1, file: 3 }, golden]);
  });
});

it('keeps the durable directories of an actor that is pointed at a new template', async () => {
  const { control } = site.api;
  await site.readyTemplate('next', {}, { env: [{ name: 'EDITION', value: '2' }] });
  await site.readyTemplate('unlike', { volumes: [] }, { volumeMounts: [] });
  await site.createActor('a');
  await site.count('a');
  const pointAt = async (name: string) =>
    control.updateActor({
      actor: { ...(await site.getActor('a')), actorTemplate: create(ObjectRefSchema, ref(name)) },
    });
  expect(await refusalOf(pointAt('next'))).toMatchObject({
    code: 'FAILED_PRECONDITION',
    reason: 'ACTOR_RUNNING',
  });
  await suspend('a');
  expect(await refusalOf(pointAt('unlike'))).toMatchObject({
    code: 'FAILED_PRECONDITION',
    reason: 'TEMPLATE_INCOMPATIBLE',
  });
  expect(await refusalOf(pointAt('nonesuch'))).toMatchObject({
    code: 'FAILED_PRECONDITION',
    reason: 'TEMPLATE_MISSING',
  });

  expect((await pointAt('next')).status?.externalSnapshot?.contentScope).toBe(FULL);
  expect(await site.count('a')).toEqual({ memory: 1, file: 2 });
  expect(await site.run('a', 'process.env.EDITION')).toBe('2');
  await suspend('a');
  expect(await site.count('a')).toEqual({ memory: 2, file: 3 });

  // Once its template is gone, there is nothing that the next one must be like.
  await suspend('a');
  await control.deleteActorTemplate({ actorTemplate: ref('next') });
  await pointAt('unlike');
  expect(await site.run('a', "fs.existsSync('/data/count')")).toBe(false);
});
