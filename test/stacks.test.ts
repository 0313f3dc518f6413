import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { OperationState, StackPhase } from '#protocol';
import { connect, type TorporClient } from '#sdk';
import {
  atespace,
  collect,
  eventually,
  ref,
  refusalOf,
  temporaryDirectory,
  useInstallation,
} from '#test-harness';

const site = useInstallation({ args: ['--workers', '1'] });

const torpor = (line: string) => site.torpor.cli(...line.split(' '));
const apply = (name: string, spec: object, client: TorporClient = site.api) =>
  client.stacks.applyStack({ stack: { metadata: ref(name), ...spec } });

async function restOf(name: string) {
  const { status } = (await collect(site.api.stacks.watchStack({ stack: ref(name) }))).at(-1).stack;
  return { ...status, phase: StackPhase[status.phase] };
}

async function membersOf(name: string) {
  const filter = { labelSelector: `torpor/stack=${name}` };
  return (await site.api.fleets.searchActors({ atespace, filter })).actors;
}

const team = (template: string, soakSeconds = 0) => ({
  roles: [
    {
      name: 'planner',
      template: 'workbench',
      settings: { secrets: [{ name: 'key' }], configMaps: [{ name: 'prompts' }] },
    },
    {
      name: 'coder',
      template,
      replicas: 3,
      startsAfter: ['planner'],
      egress: { rules: [{ http: { hostnames: ['a.example'] } }] },
    },
  ],
  secrets: [{ name: 'key', generate: ['token'] }],
  configMaps: [{ name: 'prompts', data: { greeting: 'hello' } }],
  volumes: [{ name: 'notes', capacity: '16Mi' }],
  timers: [{ name: 'review', role: 'planner', cron: '@yearly' }],
  rollout: { soakSeconds },
});
const coders = ['team-coder-0', 'team-coder-1', 'team-coder-2'];
const codersNow = () =>
  Promise.all(
    coders.map(
      async (name) => `${(await site.getActor(name)).actorTemplate?.name} ${await site.stateOf(name)}`,
    ),
  );
const codersOn = (template: string) => [
  `${template} SUSPENDED`,
  `${template} RUNNING`,
  `${template} RUNNING`,
];

function manifestOf(spec: object) {
  const file = join(temporaryDirectory(), 'team.json');
  writeFileSync(file, JSON.stringify({ kind: 'Stack', metadata: ref('team'), ...spec }));
  return file;
}

it('refuses a stack whole, with the path of each fault', async () => {
  await site.createActor('bad-b-0');
  const roles = [
    { name: 'a', template: 'ghost' },
    { name: 'b', template: 'workbench', settings: { secrets: [{ name: 'ghost' }] } },
  ];
  const { message } = await refusalOf(
    apply('bad', { roles, dependsOn: ['ghost'], secrets: team('').secrets }),
  );
  expect(message.match(/stack\.[\w.[\]]+(?=:)/g)).toEqual([
    'stack.roles[0].template',
    'stack.roles[1].settings.secrets[0].name',
    'stack.depends_on[0]',
    'stack.roles[1].name',
  ]);
  expect((await site.api.stacks.listStacks({})).stacks).toEqual([]);
  expect((await site.api.secrets.listSecrets({ atespace })).secrets).toEqual([]);
});

it('makes its members asleep, with what belongs to them, and takes the same apply for no change', async () => {
  expect(await torpor(`apply --wait -f ${manifestOf(team('workbench'))}`)).toMatchObject({
    code: 0,
    stdout: 'stack test/team created\n',
  });
  expect(await codersNow()).toEqual(Array(3).fill('workbench SUSPENDED'));
  const files =
    "['secrets/key/token', 'config/prompts/greeting'].map((name) => fs.readFileSync('/run/torpor/' + name, 'utf8'))";
  expect(await site.run('team-planner-0', files)).toEqual([expect.stringMatching(/^[0-9a-f]{64}$/), 'hello']);
  expect(await apply('team', team('workbench'))).toMatchObject({ changed: false, plan: { steps: [] } });
});

it('repairs drift in each kind', async () => {
  const { api } = site;
  await api.control.deleteActor({ actor: ref('team-coder-0') });
  await api.control.deleteActorEgressPolicy({ actor: ref('team-coder-1') });
  await eventually(() => api.control.getActorEgressPolicy({ actor: ref('team-coder-1') }));
  await eventually(() => site.getActor('team-coder-0'));

  const { metadata } = (await api.configMaps.getConfigMap({ configMap: ref('team-prompts') })).configMap;
  await api.configMaps.updateConfigMap({ configMap: { metadata, data: { greeting: 'bye' } } });
  await eventually(async () => {
    const { configMap } = await api.configMaps.getConfigMap({ configMap: ref('team-prompts') });
    expect(configMap.data).toEqual({ greeting: 'hello' });
  });
  await api.timers.deleteTimer({ timer: ref('team-review-0') });
  await eventually(() => api.timers.getTimer({ timer: ref('team-review-0') }));
  await api.volumes.deleteVolume({ volume: ref('team-notes') });
  await eventually(() => api.volumes.getVolume({ volume: ref('team-notes') }));
  expect(await restOf('team')).toMatchObject({ phase: 'READY', revision: 1 });
});

it('halts at a bad revision while the old members serve, and undoes it', async () => {
  const chokes = "require('./server.js'); if (fs.existsSync('/data/count')) setTimeout(process.exit, 500, 4)";
  await site.readyTemplate('broken', {}, { command: ['node', '-e', chokes] });
  for (const name of coders.slice(1)) await site.count(name);
  const { stdout } = await torpor(`apply --dry-run -f ${manifestOf(team('broken', 100))}`);
  expect(stdout.split('\n').slice(0, 3)).toEqual([
    'stack test/team would be updated',
    '  replace actor team-coder-0 (template test/workbench -> test/broken)',
    '  replace actor team-coder-1 (template test/workbench -> test/broken): DISCARDS memory, and all files outside durable directories',
  ]);

  await apply('team', team('broken', 100));
  expect(await restOf('team')).toMatchObject({
    ...{ phase: 'HALTED', revision: 2, rolledOutRevision: 1 },
    message: expect.stringMatching(/"team-coder-1": It is back on its old template.*code 4/),
  });
  expect(await codersNow()).toEqual(codersOn('workbench'));
  for (const name of coders.slice(1)) expect(await site.count(name)).toEqual({ memory: 2, file: 2 });
  expect((await torpor('rollout undo test/team')).stdout).toBe('stack test/team is READY at revision 3\n');
});

it('finishes a rollout whose process is killed, and replaces each member once', async () => {
  await site.readyTemplate('v2');
  const uids = async () => (await membersOf('team')).map(({ metadata }) => metadata.uid);
  const before = await uids();
  await apply('team', team('v2', 2));
  await eventually(async () => expect((await site.getActor('team-coder-1')).actorTemplate?.name).toBe('v2'));
  expect((await site.getActor('team-coder-2')).actorTemplate?.name).toBe('workbench');
  process.kill(site.torpor.connection().pids.stacks[0], 'SIGKILL');

  expect(await eventually(() => restOf('team'))).toMatchObject({ phase: 'READY', rolledOutRevision: 4 });
  expect(await uids()).toEqual(before);
  expect(await codersNow()).toEqual(codersOn('v2'));
  const moves = (await site.commitsOf('actor', ref('team-coder-1')))
    .flatMap(({ events }) => events)
    .filter(({ type }) => type === 'ActorUpgraded');
  // The first was to the bad revision.
  expect(moves).toHaveLength(2);
  expect(await site.eventsOf('team-coder-0')).not.toContain('ActorResumeStarted');
  expect(await site.count('team-coder-2')).toEqual({ memory: 1, file: 3 });
});

it('recovers a member that crashes', async () => {
  await site.call('team-coder-2', { path: '/exit' });
  await eventually(async () => expect(await site.eventsOf('team-coder-2')).toContain('ActorReverted'));
  expect(await site.count('team-coder-2')).toMatchObject({ memory: 1 });
});

it('scales in steps, with a watch', async () => {
  expect(await torpor('scale test/team --role coder --replicas 1 --step 1 --interval 1s')).toMatchObject({
    stdout: 'stack test/team is READY at revision 5\n',
    stderr: expect.stringContaining('revision 5: '),
  });
  const rounds = (await site.commitsOf('stack', ref('team')))
    .flatMap(({ events }) => events)
    .map(({ data }) => data?.steps?.map(({ name }) => name))
    .filter((names) => names?.length);
  expect(rounds.slice(-2)).toEqual([['team-coder-2'], ['team-coder-1']]);
});

it('acts with the rights of whoever applied it, and only while they have them', async () => {
  const rules = [
    { resource: 'stack', verbs: ['*'], atespace },
    { resource: 'actor', verbs: ['create', 'update'], atespace },
  ];
  await site.api.access.createPolicy({ policy: { metadata: { name: 'stacker' }, rules } });
  await site.api.access.createUser({
    user: { metadata: { name: 'ann' }, policies: [{ policy: 'stacker' }] },
  });
  const { secret: token } = await site.api.access.createToken({ user: 'ann' });
  const ann = connect({ endpoint: site.torpor.connection().grpc, token });
  const annsStack = (role = {}) => ({
    roles: [{ name: 'a', template: 'workbench', ...role }],
    dependsOn: ['team'],
  });
  const denialOf = async (call) => /"\w+" on [\w-]+/.exec((await refusalOf(call)).message)?.[0];

  expect(await denialOf(apply('anns', annsStack(), ann))).toBe('"invoke" on actor');
  const calling = [{ resource: 'actor', verbs: ['invoke'], atespace }];
  await site.api.access.createPolicy({ policy: { metadata: { name: 'caller' }, rules: calling } });
  await site.api.access.attachPolicy({ user: 'ann', attachment: { policy: 'caller' } });
  const beyond = [
    { settings: { secrets: [{ name: 'team-key' }] } },
    { egress: {} },
    { template: 'other/theirs' },
    { autoscale: { maxReplicas: 2, requestsPerMember: 1 } },
  ];
  expect(await Promise.all(beyond.map((role) => denialOf(apply('anns', annsStack(role), ann))))).toEqual([
    '"use" on secret',
    '"create" on egress-policy',
    '"use" on template',
    '"delete" on actor',
  ]);
  await apply('anns', annsStack(), ann);
  expect(await restOf('anns')).toMatchObject({ phase: 'READY', principal: 'user:ann' });
  expect((await site.commitsOf('actor', ref('anns-a-0'))).map(({ principal }) => principal)).toEqual([
    'user:ann',
    'user:ann',
  ]);
  expect(await denialOf(ann.stacks.scaleStack({ stack: ref('anns'), replicas: 0 }))).toBe(
    '"delete" on actor',
  );
  ann.close();

  await site.api.access.detachPolicy({ user: 'ann', attachment: { policy: 'stacker' } });
  await site.api.control.deleteActor({ actor: ref('anns-a-0') });
  await eventually(async () => expect((await restOf('anns')).halt?.reason).toBe('PERMISSION_DENIED'));
  expect(await membersOf('anns')).toEqual([]);
  await site.api.stacks.continueStack({ stack: ref('anns') });
  expect((await restOf('anns')).phase).toBe('READY');
  expect(await membersOf('anns')).toHaveLength(1);
});

it('is deleted by an operation, after its dependents and in order, and leaves what is not its own', async () => {
  expect((await refusalOf(site.api.stacks.deleteStack({ stack: ref('team') }))).reason).toBe(
    'STACK_HAS_DEPENDENTS',
  );
  expect((await torpor('delete stack test/anns')).stdout).toMatch(
    /^operation test\/delete-stack-\w+ done: 1 changed\n$/,
  );
  const labels = { 'torpor/stack': 'team', 'torpor/role': 'coder' };
  await site.api.fleets.createLabeledActor({
    actor: { metadata: ref('team-coder-7'), actorTemplate: ref('workbench'), labels },
  });

  const order = [
    'timer team-review-0',
    'actor team-coder-0',
    'actor team-planner-0',
    'volume team-notes',
    'configmap team-prompts',
    'secret team-key',
  ];
  const { plan } = await site.api.stacks.deleteStack({ stack: ref('team'), dryRun: true });
  expect(plan.steps.map(({ kind, name }) => `${kind} ${name}`)).toEqual(order);
  expect((await restOf('team')).phase).toBe('READY');

  const { operation } = await site.api.stacks.deleteStack({ stack: ref('team') });
  const updates = await collect(
    site.api.operations.watchOperation({ operation: ref(operation.metadata.name) }),
  );
  expect(updates.at(-1).operation.status).toMatchObject({
    state: OperationState.DONE,
    matched: 6,
    progress: { changed: 6 },
  });
  const deletions = await Promise.all(
    [...order, 'stack team'].map(async (line) => {
      const [kind, name] = line.split(' ');
      return (await site.commitsOf(kind, ref(name))).at(-1);
    }),
  );
  expect(deletions.filter(({ state }) => state)).toEqual([]);
  const times = deletions.map(({ time }) => Date.parse(time));
  expect(times).toEqual(times.toSorted());
  expect((await membersOf('team')).map(({ metadata }) => metadata.name)).toEqual(['team-coder-7']);
});

it('goes with its atespace, and leaves a log that replays', async () => {
  await apply('last', team('v2'));
  await restOf('last');
  await site.api.purge.purgeAtespace({ atespace: { name: atespace } });
  expect((await site.api.stacks.listStacks({})).stacks).toEqual([]);
  const verified = await collect(site.api.log.verifyLog({}));
  expect(verified.flatMap(({ mismatches }) => mismatches)).toEqual([]);
});
