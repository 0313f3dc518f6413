import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { ActorMetadataField, SandboxClass } from '#protocol';
import { ref, refusalOf, temporaryDirectory, useInstallation } from '#test-harness';

const site = useInstallation({
  args: ['--workers', '1'],
  env: {
    TORPOR_WORKER_POOL: 'gpu',
    TORPOR_WORKER_LABELS: 'tier=gold,zone=a',
    TORPOR_SANDBOX_CONFIGS: 'second',
  },
});
afterEach(() => site.deleteActors());

const suspend = (name: string) => site.api.control.suspendActor({ actor: ref(name) });
const read = (name: string, path: string) =>
  site.run(name, `fs.readFileSync(${JSON.stringify(path)}, "utf8")`);

it('runs containers that share localhost and a volume, through a suspend', async () => {
  const [app] = site.templateSpec('').containers ?? [];
  const sidecar = {
    ...app,
    name: 'sidecar',
    command: ['node'],
    args: ['server.js', '$(PORT) stays text'],
    env: [{ name: 'PORT', value: '8080' }],
    wakeupProbe: { httpGet: { path: '/healthz', port: 8080 } },
  };
  await site.readyTemplate('pair', { containers: [{ ...app }, sidecar] });
  await site.createActor('a', 'pair');
  const viaApp = (path: string, init = {}) =>
    site.run('a', `(await fetch("http://localhost:8080${path}", ${JSON.stringify(init)})).json()`);

  expect(await viaApp('/')).toEqual({ memory: 1, file: 1 });
  expect(await site.count('a')).toEqual({ memory: 1, file: 2 });
  await suspend('a');
  expect(await viaApp('/')).toEqual({ memory: 2, file: 3 });
  expect(await viaApp('/run', { method: 'POST', body: 'process.argv[2]' })).toBe('$(PORT) stays text');
});

it('mounts image and system_info volumes read-only, and each clone reads its own name', async () => {
  const folder = temporaryDirectory();
  writeFileSync(join(folder, 'model.txt'), 'weights');
  const items = [
    { field: ActorMetadataField.NAME, path: 'name' },
    { field: ActorMetadataField.ATESPACE, path: 'where/atespace' },
    { field: ActorMetadataField.UID, path: 'uid' },
  ];
  const volumes = [
    { name: 'model', image: { reference: await site.pack(folder, []) } },
    {
      name: 'info',
      systemInfo: {
        dataSources: [
          { actorMetadata: { items } },
          { trustBundle: { name: 'egress-mitm.ate.dev', path: 'ca.pem' } },
        ],
      },
    },
  ];
  const volumeMounts = [
    { name: 'model', mountPath: '/model' },
    { name: 'info', mountPath: '/run/info' },
  ];
  // It reads its name before the golden snapshot is taken, which must not stick.
  const command = ['node', '-e', 'fs.readFileSync("/run/info/name"); require("./server.js")'];
  expect(await site.readyTemplate('mounts', { volumes }, { volumeMounts, command })).toMatchObject({
    errorMessage: '',
  });

  for (const name of ['first', 'second-with-a-longer-name']) {
    const { metadata } = await site.createActor(name, 'mounts');
    const files = await Promise.all(
      ['name', 'where/atespace', 'uid'].map((path) => read(name, `/run/info/${path}`)),
    );
    expect(files).toEqual([name, 'test', metadata?.uid]);
  }
  expect(await read('first', '/run/info/ca.pem')).toMatch(/^-----BEGIN CERTIFICATE-----/);
  expect(await read('first', '/model/app/model.txt')).toBe('weights');
  for (const path of ['/model/app/model.txt', '/run/info/name']) {
    expect(await site.run('first', `fs.writeFileSync("${path}", "")`)).toBe('EROFS');
  }
});

it.each([
  ['by default', undefined, null],
  ['when dropped', { drop: ['CHOWN'] }, 'EPERM'],
  ['when all are dropped', { drop: ['ALL'] }, 'EPERM'],
  ['when all are dropped and it is added', { drop: ['ALL'], add: ['CHOWN'] }, null],
])('grants a capability or not %s', async (story, capabilities, outcome) => {
  const name = story.replaceAll(' ', '-');
  await site.readyTemplate(name, {}, { securityContext: capabilities && { capabilities } });
  await site.createActor('a', name);
  expect(await site.run('a', '(fs.writeFileSync("/tmp/f", ""), fs.chownSync("/tmp/f", 7, 7))')).toBe(outcome);
});

it('crashes an actor that goes over its memory limit, or warns that it cannot enforce one', async () => {
  await site.readyTemplate('small', { resources: { limits: [{ name: 'memory', quantity: '128Mi' }] } });
  await site.createActor('a', 'small');
  const { status } = await site.call('a', {
    path: '/run',
    method: 'POST',
    body: 'Buffer.alloc(2 ** 29, 1).length',
  });
  if (status === 200) {
    expect(site.torpor.output()).toMatch(/limits/i);
  } else {
    await site.untilState('a', 'CRASHED');
    expect((await site.getActor('a')).status?.crash?.message).toContain('memory limit');
  }
});

it("takes a worker's pool, labels and sandbox configs from its operator, and its size from the machine", async () => {
  const worker = await site.api.control.getWorker({ worker: { name: 'worker-0' } });
  expect(worker).toMatchObject({ workerPool: 'gpu', labels: { tier: 'gold', zone: 'a' } });
  expect(worker.status?.capacity?.resources?.limits).toMatchObject([
    { name: 'cpu', quantity: `${availableParallelism()}` },
    { name: 'memory', quantity: expect.stringMatching(/^\d+[MG]i$/) },
  ]);

  const configured = (configName: string) => ({
    sandboxConfig: { sandboxClass: SandboxClass.GVISOR, configName },
  });
  expect((await site.readyTemplate('second', configured('second'))).goldenTag).toBeDefined();
  expect(await refusalOf(site.createTemplate('third', configured('third')))).toMatchObject({
    code: 'FAILED_PRECONDITION',
    message: expect.stringContaining('gvisor-default or second'),
  });
});

it('stores one egress policy for an actor, which dies with it', async () => {
  const { control } = site.api;
  const actor = ref('a');
  const codeOf = async (call: Promise<unknown>) => (await refusalOf(call)).code;
  const egressPolicy = { metadata: ref('default'), rules: [{ https: { hostnames: ['*.pay.example'] } }] };
  expect(await codeOf(control.createActorEgressPolicy({ actor, egressPolicy }))).toBe('FAILED_PRECONDITION');
  await site.createActor('a');
  expect(await codeOf(control.getActorEgressPolicy({ actor }))).toBe('NOT_FOUND');

  const created = await control.createActorEgressPolicy({ actor, egressPolicy });
  expect(created).toMatchObject({
    metadata: { ...ref('default'), version: 1n },
    rules: [{ https: { ports: { numbers: [443] } } }],
  });
  expect(await codeOf(control.createActorEgressPolicy({ actor, egressPolicy }))).toBe('ALREADY_EXISTS');
  const updated = await control.updateActorEgressPolicy({ actor, egressPolicy: { ...created, rules: [] } });
  expect(updated).toMatchObject({ metadata: { uid: created.metadata?.uid, version: 2n }, rules: [] });
  expect(await codeOf(control.updateActorEgressPolicy({ actor, egressPolicy: created }))).toBe('ABORTED');
  expect(await codeOf(control.deleteActorEgressPolicy({ actor, options: { version: 1n } }))).toBe('ABORTED');
  expect(await control.deleteActorEgressPolicy({ actor })).toEqual(updated);

  await control.createActorEgressPolicy({ actor, egressPolicy });
  await control.deleteActor({ actor });
  await site.createActor('a');
  expect(await codeOf(control.getActorEgressPolicy({ actor }))).toBe('NOT_FOUND');
});
