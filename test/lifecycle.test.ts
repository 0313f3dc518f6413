import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ActorState, SnapshotContentScope } from '#protocol';
import {
  eventually,
  ref,
  refusalOf,
  sandboxProcesses,
  temporaryDirectory,
  useInstallation,
} from '#test-harness';

const site = useInstallation();
afterEach(() => site.deleteActors());

const verb = (name: 'resumeActor' | 'suspendActor' | 'pauseActor' | 'revertActor', actor: string) =>
  site.api.control[name]({ actor: ref(actor) });

it('carries an unmodified Python server through a suspend', async () => {
  const folder = temporaryDirectory();
  writeFileSync(join(folder, 'index.html'), 'from python');
  const container = {
    image: await site.pack(folder, ['python3']),
    command: ['python3', '-m', 'http.server', '80'],
    wakeupProbe: undefined,
  };
  await site.readyTemplate('python', {}, container);
  await site.createActor('snake', 'python');

  expect(await site.call('snake')).toMatchObject({ status: 200, body: 'from python' });
  const { actor } = await site.api.control.suspendActor({ actor: ref('snake') });
  expect(actor?.status?.externalSnapshot?.contentScope).toBe(SnapshotContentScope.FULL);
  expect(sandboxProcesses(site.torpor.data)).toEqual([]);
  expect(await site.call('snake')).toMatchObject({ status: 200, body: 'from python' });
});

it('keeps changes to the root file system with the actor that made them', async () => {
  await site.createActor('writer');
  await site.createActor('neighbour');
  await site.run('writer', 'fs.writeFileSync("/app/note", "mine")');
  await verb('suspendActor', 'writer');
  expect(await site.run('writer', 'fs.readFileSync("/app/note", "utf8")')).toBe('mine');
  expect(await site.run('neighbour', 'fs.readFileSync("/app/note", "utf8")')).toBe('ENOENT');
});

it('says whether a resume woke the actor, and joins one under way', async () => {
  await site.createActor('a');
  const [first, second] = await Promise.all(
    [0, 1].map(() => site.api.control.resumeActor({ actor: ref('a') })),
  );
  expect(first).toMatchObject({ resumed: true, actor: { status: { state: ActorState.RUNNING } } });
  expect(second).toEqual(first);
  expect(await site.api.control.resumeActor({ actor: ref('a') })).toEqual({ ...first, resumed: false });
  expect(await site.eventsOf('a')).toEqual([
    'ActorReserved',
    'ActorCreated',
    'ActorResumeStarted',
    'ActorResumed',
  ]);
});

it('pauses on its worker, resumes there, and can suspend from the pause', async () => {
  await site.createActor('a');
  await site.count('a');
  const { workerAssignment, externalSnapshot } = (await site.getActor('a')).status ?? {};

  const paused = (await verb('pauseActor', 'a')).actor?.status;
  expect(paused).toMatchObject({
    state: ActorState.PAUSED,
    localSnapshot: { nodeVmsWithLocalSnapshots: [workerAssignment?.nodeName] },
  });
  expect([paused?.workerAssignment, paused?.externalSnapshot]).toEqual([undefined, externalSnapshot]);
  expect(sandboxProcesses(site.torpor.data)).toEqual([]);
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
  expect((await site.getActor('a')).status?.workerAssignment).toEqual(workerAssignment);

  await verb('pauseActor', 'a');
  expect((await verb('suspendActor', 'a')).actor?.status?.localSnapshot).toBeUndefined();
  expect(await site.count('a')).toEqual({ memory: 3, file: 3 });
});

it('reverts memory and files to the last snapshot', async () => {
  await site.createActor('a');
  await site.count('a');
  await verb('suspendActor', 'a');
  await site.count('a');
  await verb('revertActor', 'a');
  expect(sandboxProcesses(site.torpor.data)).toEqual([]);
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
  await verb('pauseActor', 'a');
  await verb('revertActor', 'a');
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
});

it('crashes with the exit code and last output when the program exits', async () => {
  await site.createActor('a');
  await site.count('a');
  await verb('suspendActor', 'a');
  expect(await site.call('a', { path: '/exit' })).toMatchObject({ status: 502 });
  await site.untilState('a', 'CRASHED');

  const { status } = await site.getActor('a');
  expect(status?.crash?.message).toMatch(/exited with code 3.*giving up on purpose/s);
  expect(status?.workerAssignment).toBeUndefined();
  expect(sandboxProcesses(site.torpor.data)).toEqual([]);
  const refused = await site.call('a');
  expect(refused).toMatchObject({ status: 503, headers: { 'torpor-reason': 'ACTOR_CRASHED' } });
  expect(refused.body).not.toContain('on purpose');

  await site.api.settings.applyActorSettings({ settings: { metadata: ref('a'), recover: 'auto' } });
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
});

it.each([
  [
    'a probe that never passes',
    { wakeupProbe: { httpGet: { port: 81 }, timeoutSeconds: 1 } },
    /probe.*port 81.*within 1 s/,
  ],
  ['a program that is not there', { command: ['nonesuch'] }, /nonesuch/],
  [
    'a program that fails at once',
    { command: ['node', '-e', 'throw "oh no"'] },
    /exited with code 1.*oh no/s,
  ],
  ['no command at all', { command: [] }, /has no command/],
  ['an image that is not there', { image: `torpor.local/none@sha256:${'0'.repeat(64)}` }, /sha256:0{64}/],
])('crashes, saying why, with %s', async (story, container, cause) => {
  const name = story.replaceAll(' ', '-');
  await site.readyTemplate(name, {}, container);
  await site.createActor(name, name);
  expect(await refusalOf(verb('resumeActor', name))).toMatchObject({
    code: 'FAILED_PRECONDITION',
    message: expect.stringMatching(cause),
  });
  expect(await site.stateOf(name)).toBe('CRASHED');
  await eventually(() => expect(sandboxProcesses(site.torpor.data)).toEqual([]));
});

it('lets a delete win over a resume that is under way', async () => {
  await site.createTemplate('slow', {}, { wakeupProbe: { httpGet: { port: 81 }, timeoutSeconds: 600 } });
  await site.createActor('a', 'slow');
  const resume = refusalOf(verb('resumeActor', 'a'));
  await site.untilState('a', 'RESUMING');
  expect(await refusalOf(site.api.control.deleteActor({ actor: ref('a') }))).toMatchObject({
    code: 'ABORTED',
  });

  const deleted = await site.api.control.deleteActor({ actor: ref('a'), anyState: true });
  expect(deleted.status?.state).toBe(ActorState.DELETING);
  expect(await resume).toMatchObject({ code: 'ABORTED', message: expect.stringContaining('deleted') });
  await site.api.control.deleteActorTemplate({ actorTemplate: ref('slow') });
  expect(sandboxProcesses(site.torpor.data)).toEqual([]);
});

it('gives nothing of a deleted actor to a new one of the same name', async () => {
  const first = await site.createActor('a');
  await site.api.settings.applyActorSettings({ settings: { metadata: ref('a'), public: true } });
  await site.count('a');
  await verb('suspendActor', 'a');
  await site.count('a');
  await site.api.control.deleteActor({ actor: ref('a'), anyState: true });
  expect(await site.call('a')).toMatchObject({ status: 404 });

  const second = await site.createActor('a');
  expect(second.metadata?.uid).not.toBe(first.metadata?.uid);
  expect(second.metadata?.version).toBe(1n);
  expect(await site.call('a', { headers: { 'torpor-token': '' } })).toMatchObject({ status: 401 });
  expect(await refusalOf(site.api.settings.getActorSettings({ actor: ref('a') }))).toMatchObject({
    code: 'NOT_FOUND',
  });
  expect(await site.count('a')).toEqual({ memory: 1, file: 1 });
});

it('goes on working, with its port, after its template is deleted and made again otherwise', async () => {
  await site.readyTemplate('old', {}, { env: [{ name: 'PORT', value: '8080' }], wakeupProbe: undefined });
  await site.api.settings.applyTemplateSettings({
    settings: { metadata: ref('old'), port: 8080, public: true },
  });
  await site.createActor('a', 'old');
  await site.count('a');
  await site.api.control.deleteActorTemplate({ actorTemplate: ref('old') });
  await site.createTemplate('old', {}, { command: ['nonesuch'] });

  await verb('suspendActor', 'a');
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
  expect(await site.call('a', { headers: { 'torpor-token': '' } })).toMatchObject({ status: 401 });
});

it('reports operations, placements, crashes and pools as metrics, without naming an actor', async () => {
  await site.createActor('counted');
  await verb('resumeActor', 'counted');
  await verb('suspendActor', 'counted');
  await site.call('counted', { path: '/exit' });
  await site.untilState('counted', 'CRASHED');
  await refusalOf(verb('pauseActor', 'counted'));

  const page = await (await fetch(`${site.torpor.connection().http}/metrics`)).text();
  const hasSample = (name: string, ...labels: string[]) =>
    page
      .split('\n')
      .some((line) => line.startsWith(`${name}{`) && labels.every((label) => line.includes(label)));
  const operations = 'ate_actor_lifecycle_operation_duration_count';
  const workbench = [
    'ate_template_name="workbench"',
    'ate_workerpool_name="default"',
    'ate_sandbox_class="gvisor"',
  ];
  expect({
    fromGolden: hasSample(operations, 'name="resume"', 'ate_snapshot_kind="golden"', ...workbench),
    fromLatest: hasSample(operations, 'name="resume"', 'ate_snapshot_kind="latest"', ...workbench),
    suspend: hasSample(operations, 'name="suspend"', 'ate_snapshot_scope="full"', ...workbench),
    refusal: hasSample(operations, 'name="pause"', 'error_type="FailedPrecondition"'),
    placement: hasSample('ate_scheduler_assignment_duration_bucket', 'outcome="assigned"', 'le="0.0005"'),
    crash: hasSample('ate_actor_crashes_total', 'name="unknown"', ...workbench),
  }).toEqual({
    fromGolden: true,
    fromLatest: true,
    suspend: true,
    refusal: true,
    placement: true,
    crash: true,
  });
  expect(page).toMatch(/^ate_workerpool_workers\{.*state="at_capacity".*\} 0$/m);
  expect(page).toMatch(/^ate_workerpool_workers\{.*state="idle".*\} 2$/m);
  expect(page).not.toContain('counted');
});
