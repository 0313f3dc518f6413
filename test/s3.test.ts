import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { openStore } from '#object-store';
import {
  describeWithS3,
  eventually,
  Installation,
  listKeys,
  ref,
  spawnCli,
  temporaryDirectory,
  useS3Server,
} from '#test-harness';

async function refusal(args: string[], data = temporaryDirectory()) {
  const env = { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '' };
  const result = await spawnCli(['up', '--data', data, '--port', '0', ...args], env).ended;
  expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(/^error: .*\n$/) });
  return result.stderr;
}

it.each([
  [['--store', 'ftp://user:hunter2@127.0.0.1/x'], '--store: The URL of the store must name'],
  [['--store', 's3://bucket?endpoint=http://127.0.0.1:1'], 'no credentials'],
  [['--extra-store', 's3://user:hunter2@bucket'], 'Give LOCATION=URL'],
  [['--pool', 'Big Pool'], 'lower-case letters'],
  [['--label', 'a=b,c=d'], 'Give KEY=VALUE'],
  [['--label', 'a=b', '--label', 'a=c'], 'only once'],
  [['--sandbox-config', `fast=${__filename}`], 'is not a program'],
  [['--registry', 'registry.example.com,other.example.com'], 'HOST[:PORT]'],
  [['--issuer', 'example.com'], 'http(s) URL'],
])('torpor up refuses %j in one line', async (args, advice) => {
  const line = await refusal(args);
  expect(line).toContain(advice);
  expect(line).not.toContain('hunter2');
});

it('torpor up refuses to leave the snapshots of its own store behind', async () => {
  const data = temporaryDirectory();
  mkdirSync(join(data, 'store'));
  writeFileSync(join(data, 'store/object'), '');
  expect(await refusal(['--store', pathToFileURL(temporaryDirectory()).href], data)).toContain(
    'Leave out --store',
  );
});

describeWithS3('with the store in S3', () => {
  const s3 = useS3Server();
  const site = new Installation();
  const snapshots = () => listKeys(openStore(s3.url('site')), 'snapshots/');
  const extra = `gs://archive=${pathToFileURL(temporaryDirectory()).href}`;

  beforeAll(async () => {
    const args = [
      '--pool',
      'big',
      '--label',
      'a=b',
      '--label',
      'example.com/c=',
      '--sandbox-config',
      'other',
      '--registry',
      'http://127.0.0.1:1/team',
      '--extra-store',
      extra,
    ];
    await site.start({ args, env: { TORPOR_STORE_URL: s3.url('site') } });
    await site.createTemplate('workbench');
  });
  afterAll(() => site.stop());

  it('hands its flags to the children', () => {
    const { pids, http } = site.torpor.connection();
    expect(
      readFileSync(`/proc/${pids.worker[0]}/environ`, 'utf8')
        .split('\0')
        .filter((entry) => entry.startsWith('TORPOR_')),
    ).toEqual(
      expect.arrayContaining([
        'TORPOR_WORKER_POOL=big',
        'TORPOR_WORKER_LABELS=a=b,example.com/c=',
        'TORPOR_SANDBOX_CONFIGS=other',
        'TORPOR_REGISTRIES=http://127.0.0.1:1/team',
        `TORPOR_EXTRA_STORES=${extra}`,
        `TORPOR_ISSUER=${http}`,
      ]),
    );
  });

  it('wakes an actor on another worker, and collects its snapshot after it', async () => {
    const workerOf = async () => (await site.getActor('traveller')).status?.workerAssignment?.workerPod;
    await site.createActor('traveller');
    expect(await site.count('traveller')).toEqual({ memory: 1, file: 1 });
    const first = await workerOf();
    const before = await snapshots();
    await site.api.control.suspendActor({ actor: ref('traveller') });
    const own = (await snapshots()).filter((key) => !before.includes(key));
    expect(own.length).toBeGreaterThan(0);
    expect(existsSync(join(site.torpor.data, 'store'))).toBe(false);

    await site.api.control.drainWorker({ worker: { name: first } });
    expect(await site.count('traveller')).toEqual({ memory: 2, file: 2 });
    expect([first, await workerOf()].sort()).toEqual(['worker-0', 'worker-1']);

    await site.deleteActors();
    await eventually(async () => expect(await snapshots()).not.toEqual(expect.arrayContaining(own)));
  });

  it("covers the one process of the services and both workers at the gateway's /metrics", async () => {
    const page = await (await fetch(`${site.torpor.connection().http}/metrics`)).text();
    const origins = [...page.matchAll(/^process_uptime\{service_name="(.*?)"/gm)].map(([, name]) => name);
    expect(origins.sort()).toEqual(['torpor', 'worker', 'worker']);
    expect(page).toMatch(/^rpc_server_call_duration_count\{.*SuspendActor/m);
  });

  it('refuses a wrong secret, and the store of another installation', async () => {
    const line = await refusal(['--store', s3.url('other').replace('@', 'wrong@')]);
    expect(line).toContain('SignatureDoesNotMatch');
    expect(line).not.toContain(s3.secret);
    const second = await spawnCli([
      'up',
      '--data',
      temporaryDirectory(),
      '--port',
      '0',
      '--store',
      s3.url('site'),
    ]).ended;
    expect([second.code, second.stderr]).toEqual([
      1,
      expect.stringContaining('belongs to another event log'),
    ]);
  });

  it('reports a store that is down, and its return', async () => {
    await s3.stop();
    await eventually(async () => {
      const { code, stdout } = await site.torpor.cli('status');
      expect(stdout).toMatch(/^server +store +DOWN .*ECONNREFUSED/m);
      expect(stdout).toMatch(/^worker +worker-0 +DEGRADED +0\/1 +needs store/m);
      expect(stdout).toMatch(/^server +extra-store-1 +UP/m);
      expect(code).toBe(1);
    });
    await s3.start();
    await eventually(async () => expect((await site.api.status.getStatus({})).healthy).toBe(true));
  });

  it('refuses a later start that forgets the store', async () => {
    await site.stop();
    expect(await refusal([], site.torpor.data)).toContain('keeps its snapshots in s3://torpor/site.');
  });
});
