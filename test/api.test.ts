import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { ActorState, SandboxClass, WorkerState } from '#protocol';
import { connect } from '#sdk';
import { atespace, eventually, ref, refusalOf, useInstallation } from '#test-harness';

const site = useInstallation();
afterEach(() => site.deleteActors());

const codeOf = async (call: Promise<unknown>) => (await refusalOf(call)).code;
const namesOf = (items: { metadata?: { name: string } }[]) => items.map(({ metadata }) => metadata?.name);

async function post(path: string, body: string, token = site.torpor.connection().token) {
  const headers = { 'content-type': 'application/json', authorization: `Bearer ${token}` };
  const response = await fetch(`${site.torpor.connection().http}/${path}`, { method: 'POST', headers, body });
  return { status: response.status, body: await response.json() };
}

async function bufCurl(path: string, ...args: string[]) {
  const { grpc, token } = site.torpor.connection();
  const common = [
    'curl',
    '--protocol',
    'grpc',
    '--http2-prior-knowledge',
    '-H',
    `authorization: Bearer ${token}`,
  ];
  return (await promisify(execFile)('node_modules/.bin/buf', [...common, ...args, `http://${grpc}${path}`]))
    .stdout;
}

describe('the transports', () => {
  it('refuse a call without the token, before anything else', async () => {
    const stranger = connect({ endpoint: site.torpor.connection().grpc, token: 'guess' });
    expect(await codeOf(stranger.control.getActor({}))).toBe('UNAUTHENTICATED');
    expect(await codeOf(stranger.control.mintActorJWT({}))).toBe('UNAUTHENTICATED');
    stranger.close();
    expect(await post('ateapi.Control/ListActors', '{}', '')).toMatchObject({ status: 401 });
  });

  it('speak canonical JSON over HTTP', async () => {
    await site.createActor('a');
    expect(
      await post('ateapi.Control/GetActor', '{"actor": {"atespace": "test", "name": "a"}}'),
    ).toMatchObject({
      status: 200,
      body: { metadata: { version: '1' }, status: { state: 'ACTOR_STATE_SUSPENDED' } },
    });
    expect(
      await post('ateapi.Control/GetActor', '{"actor": {"atespace": "test", "name": "b"}}'),
    ).toMatchObject({
      status: 404,
      body: { code: 'not_found', message: 'There is no actor "test/b".' },
    });
    expect(await post('ateapi.Control/ListActors', '{"atespaec": "test"}')).toMatchObject({
      status: 400,
      body: { message: expect.stringContaining('atespaec') },
    });
    expect(await post('ateapi.Control/ListActors', '{')).toMatchObject({ status: 400 });
  });

  it('serve health, and reflection from which a client drives a whole lifecycle', async () => {
    expect(JSON.parse(await bufCurl('/grpc.health.v1.Health/Check'))).toEqual({ status: 'SERVING' });
    const methods = (await bufCurl('', '--list-methods')).split('\n');
    expect(methods.filter((method) => method.startsWith('ateapi.Control/'))).toHaveLength(35);

    const call = async (method: string, request: object) =>
      JSON.parse(await bufCurl(`/ateapi.Control/${method}`, '-d', JSON.stringify(request)));
    const actor = ref('reflected');
    await call('CreateActor', { actor: { metadata: actor, actorTemplate: ref('workbench') } });
    const states = [];
    for (const verb of ['Resume', 'Pause', 'Resume', 'Revert', 'Resume', 'Suspend']) {
      states.push((await call(`${verb}Actor`, { actor })).actor.status.state.replace('ACTOR_STATE_', ''));
    }
    expect(states).toEqual(['RUNNING', 'PAUSED', 'RUNNING', 'SUSPENDED', 'RUNNING', 'SUSPENDED']);
    expect((await call('DeleteActor', { actor })).status.state).toBe('ACTOR_STATE_DELETING');
  });
});

describe('bad input', () => {
  it('gets every violation with its field, and stores nothing', async () => {
    const template = site.createTemplate('bad', {}, { image: 'node:20', name: 'App' });
    const { code, message } = await refusalOf(template);
    expect(code).toBe('INVALID_ARGUMENT');
    expect(message).toMatch(/containers\[0\]\.name/);
    expect(message).toMatch(/containers\[0\]\.image/);
    expect(await site.commitsOf('template', ref('bad'))).toEqual([]);
  });

  it.each([
    [{ port: 0 }, 'port'],
    [{ recover: 'yes' }, 'recover'],
    [{ idle: { suspendAfter: '5' } }, 'suspend_after'],
    [{ metadata: { name: 'workbench' } }, 'atespace'],
  ])('in the settings %j is named', async (fields, field) => {
    const apply = site.api.settings.applyTemplateSettings({
      settings: { metadata: ref('workbench'), ...fields },
    });
    expect(await refusalOf(apply)).toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringContaining(field),
    });
  });

  it('is refused when what it names is missing or taken', async () => {
    const { control } = site.api;
    const homeless = { atespace: 'nowhere', name: 'a' };
    expect(
      await codeOf(control.createActor({ actor: { metadata: homeless, actorTemplate: ref('workbench') } })),
    ).toBe('FAILED_PRECONDITION');
    expect(await site.commitsOf('actor', homeless)).toEqual([]);
    expect(await codeOf(site.createActor('a', 'nonesuch'))).toBe('FAILED_PRECONDITION');
    expect(await codeOf(site.createTemplate('workbench'))).toBe('ALREADY_EXISTS');
    expect(await codeOf(control.suspendActor({ actor: ref('nobody') }))).toBe('NOT_FOUND');
    const sandboxConfig = { sandboxClass: SandboxClass.MICROVM, configName: 'microvm' };
    expect(await codeOf(site.createTemplate('vm', { sandboxConfig }))).toBe('FAILED_PRECONDITION');
  });
});

it('lets exactly one of many simultaneous creates have a name', async () => {
  const results = await Promise.allSettled(Array.from({ length: 12 }, () => site.createActor('a')));
  const outcomes = results.map((result) => (result.status === 'fulfilled' ? 'created' : result.reason.code));
  expect(outcomes.toSorted()).toEqual([...Array(11).fill('ALREADY_EXISTS'), 'created']);
});

it('checks the guards of a delete before it destroys anything', async () => {
  const { metadata } = await site.createActor('a');
  const deleteWith = (options: object) => site.api.control.deleteActor({ actor: ref('a'), options });
  expect(await codeOf(deleteWith({ uid: randomUUID() }))).toBe('ABORTED');
  expect(await codeOf(deleteWith({ version: 2n }))).toBe('ABORTED');
  await deleteWith({ uid: metadata?.uid, version: 1n });
  expect(await codeOf(deleteWith({}))).toBe('NOT_FOUND');
});

it('never leaves an actor in a deleted atespace', async () => {
  const { control } = site.api;
  expect(await codeOf(control.deleteAtespace({ atespace: { name: atespace } }))).toBe('FAILED_PRECONDITION');
  for (let round = 0; round < 30; round++) {
    const name = `race-${round}`;
    await control.createAtespace({ atespace: { metadata: { name } } });
    const deletion = control.deleteAtespace({ atespace: { name } });
    // Reads of other lengths, so that the create lands at other points of the deletion.
    for (let read = 0; read < round % 6; read++) await control.getAtespace({ atespace: { name: atespace } });
    const creation = control.createActor({
      actor: { metadata: { atespace: name, name: 'a' }, actorTemplate: ref('workbench') },
    });
    const [deleted, created] = (await Promise.allSettled([deletion, creation])).map(
      ({ status }) => status === 'fulfilled',
    );

    expect(deleted && created).toBe(false);
    expect(namesOf((await control.listActors({ atespace: name })).actors)).toEqual(created ? ['a'] : []);
    expect(namesOf((await control.listAtespaces({})).atespaces).includes(name)).toBe(!deleted);
    if (created) await control.deleteActor({ actor: { atespace: name, name: 'a' } });
  }
});

it('pages in order of name, with tokens that are bound to their list', async () => {
  const { control } = site.api;
  for (const name of ['b', 'a-2', 'a1', 'c', 'a']) await site.createActor(name);
  const pages = [];
  let pageToken = '';
  do {
    const page = await control.listActors({ atespace, pageSize: 2, pageToken });
    pages.push(namesOf(page.actors));
    pageToken = page.nextPageToken;
  } while (pageToken);
  expect(pages).toEqual([['a', 'a-2'], ['a1', 'b'], ['c']]);

  const { nextPageToken } = await control.listActors({ atespace, pageSize: 1 });
  expect(await codeOf(control.listActors({ pageToken: nextPageToken }))).toBe('INVALID_ARGUMENT');
  expect(await codeOf(control.listActorTemplates({ atespace, pageToken: nextPageToken }))).toBe(
    'INVALID_ARGUMENT',
  );
  expect(await codeOf(control.listActors({ pageToken: "' or 1=1 --" }))).toBe('INVALID_ARGUMENT');
  expect(await control.listActors({ atespace: 'nowhere' })).toMatchObject({ actors: [], nextPageToken: '' });
});

it('cuts a page of large resources short', async () => {
  await site.api.control.createAtespace({ atespace: { metadata: { name: 'large' } } });
  const env = Array.from({ length: 7 }, (_, index) => ({ name: `V${index}`, value: "?'$1".repeat(7500) }));
  const workerSelector = { matchLabels: { no: 'such' } };
  for (let index = 10; index < 30; index++) {
    await site.createTemplate(
      '',
      { metadata: { atespace: 'large', name: `t${index}` }, workerSelector },
      { env },
    );
  }
  const first = await site.api.control.listActorTemplates({ atespace: 'large' });
  const second = await site.api.control.listActorTemplates({
    atespace: 'large',
    pageToken: first.nextPageToken,
  });
  expect(first.actorTemplates.length).toBeLessThan(20);
  expect(first.actorTemplates.length + second.actorTemplates.length).toBe(20);
  expect(second.actorTemplates[0]?.containers[0]?.env).toMatchObject(env);
});

describe('placement', () => {
  const resume = async (name: string) =>
    (await site.api.control.resumeActor({ actor: ref(name) })).actor?.status?.workerAssignment?.worker?.name;

  it('spreads actors over the workers, and accounts for them', async () => {
    await site.readyTemplate('sized', {
      resources: {
        limits: [
          { name: 'memory', quantity: '256Mi' },
          { name: 'cpu', quantity: '750m' },
        ],
      },
    });
    const first = await site.createActor('a', 'sized');
    await site.createActor('b', 'sized');
    const worker = { name: `${await resume('a')}` };
    expect(await resume('b')).not.toBe(worker.name);

    expect((await site.api.control.getWorker({ worker })).status).toMatchObject({
      state: WorkerState.ACTIVE,
      capacity: { actors: 8 },
      allocated: { actors: 1, resources: { limits: [{ quantity: '750m' }, { quantity: '256Mi' }] } },
    });
    expect((await site.api.control.listWorkerActorAssignments({ worker })).actorAssignments).toMatchObject([
      { actor: ref('a'), actorUid: first.metadata?.uid, actorTemplateRef: ref('sized') },
    ]);
  });

  it('honours labels and sizes, and never picks a record without an agent', async () => {
    const { control } = site.api;
    const labels = { tier: 'gold' };
    const pod = {
      workerNamespace: 'n',
      workerPool: 'p',
      workerPod: 'p',
      workerPodUid: randomUUID(),
      nodeName: 'n',
    };
    await control.createWorker({
      worker: { metadata: { name: 'paper' }, ...pod, ip: '127.0.0.1', sandboxClass: 'gvisor', labels },
    });
    await site.createTemplate('gold', { workerSelector: { matchLabels: labels } });
    await site.createTemplate('huge', { resources: { limits: [{ name: 'memory', quantity: '1Pi' }] } });
    for (const name of ['gold', 'huge']) {
      await site.createActor(name, name);
      expect(await refusalOf(resume(name))).toMatchObject({
        code: 'RESOURCE_EXHAUSTED',
        reason: 'NO_SUITABLE_WORKER',
      });
    }

    const worker = await control.getWorker({ worker: { name: 'worker-1' } });
    expect(await codeOf(control.updateWorker({ worker: { ...worker, workerPool: 'other' } }))).toBe(
      'INVALID_ARGUMENT',
    );
    await control.updateWorker({ worker: { ...worker, labels } });
    expect(await resume('gold')).toBe('worker-1');
    await site.untilGolden('gold');
    expect(await codeOf(control.updateWorker({ worker }))).toBe('ABORTED');
  });

  it('crashes the actors of a deleted worker, whose agent then joins afresh', async () => {
    await site.createActor('a');
    const worker = { name: `${await resume('a')}` };
    const deleted = await site.api.control.deleteWorker({ worker });
    expect((await site.getActor('a')).status?.state).toBe(ActorState.CRASHED);
    const again = await eventually(() => site.api.control.getWorker({ worker }));
    expect(again.metadata?.uid).not.toBe(deleted.metadata?.uid);
  });
});
