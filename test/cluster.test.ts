import { spawn, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Lab, natsHosts, startLab } from '#lab';
import { ComponentKind, connect } from '#sdk';
import { reserveFreePort } from '#servers';
import {
  atespace,
  describeWithLab,
  eventually,
  Installation,
  listKeys,
  makeCertificate,
  ref,
  spawnCli,
  startServers,
  temporaryDirectory,
} from '#test-harness';
import { packageRoot } from '#toolchain';

const secret = 's'.repeat(32);
const fatalIn = (log: string) => JSON.parse(/^.*"level":"fatal".*$/m.exec(log)?.[0] ?? '{}').msg;

/** Those whose command line or environment holds the text. */
const processesWith = (text: string) =>
  readdirSync('/proc').filter((pid) =>
    ['cmdline', 'environ'].some((file) => {
      try {
        return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/${file}`, 'utf8').includes(text);
      } catch {
        return false;
      }
    }),
  );

describe('torpor serve', () => {
  it('reports every fault at once, and a misspelt variable', async () => {
    const env = {
      TORPOR_NATS_URL: 'u:hunter2@host',
      TORPOR_INGRESS_PORT: '70000',
      TORPOR_MASTR_KEY: secret,
      TORPOR_TUNNEL_KEY: 'accepted and ignored',
      TORPOR_LOG_LEVEL: 'loud',
    };
    const { code, stdout, stderr } = await spawnCli(['serve', 'router', 'scheduler'], env).ended;
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr.split('\n').map((line) => line.split(': ')[0])).toEqual([
      'warning',
      'TORPOR_NATS_URL is not valid',
      'TORPOR_LOG_LEVEL is not valid',
      'TORPOR_REDIS_URL is not set',
      'TORPOR_INGRESS_PORT is not valid',
      'error',
      '',
    ]);
    expect(stderr).toContain('The nearest is TORPOR_MASTER_KEY');
    expect(stderr).not.toContain('hunter2');
  });

  it('waits for NATS, says so, and then serves', async () => {
    const servers = await startServers(['nats']);
    const { port } = await reserveFreePort();
    const readiness = () => fetch(`http://127.0.0.1:${port}/readyz`);
    const env = {
      TORPOR_NATS_URL: servers.nats,
      TORPOR_ROOT_TOKEN: secret,
      TORPOR_MASTER_KEY: secret,
      TORPOR_OPERATIONS_PORT: `${port}`,
    };
    let identity!: ReturnType<typeof spawnCli>;
    try {
      await servers.restart('nats', async () => {
        identity = spawnCli(['serve', 'identity'], env);
        await eventually(() =>
          expect(identity.printed.stdout).toContain('identity waits to start: Cannot connect to NATS'),
        );
        expect(await (await readiness()).text()).toContain('starting: Cannot connect to NATS');
      });
      await eventually(async () => expect((await readiness()).status).toBe(200));
    } finally {
      identity.child.kill();
      await identity.ended;
      await servers.stop();
    }
    expect((await identity.ended).code).toBe(0);
  });
});

const joining = (urls: string, env: NodeJS.ProcessEnv = {}, directory = temporaryDirectory()) =>
  spawnCli(['worker', '--join', urls, '--name', 'newcomer', '--directory', directory, '--allow-unlimited'], {
    TORPOR_STORE_URL: pathToFileURL(temporaryDirectory()).href,
    TORPOR_START_WAIT_SECONDS: '0',
    ...env,
  });

describe('torpor worker refuses', () => {
  it('a password on the command line', async () => {
    const { code, stderr } = await joining(
      `nats://torpor:hunter2@127.0.0.1:${(await reserveFreePort()).port}`,
    ).ended;
    expect([code, stderr]).toEqual([1, expect.stringContaining('put it in TORPOR_NATS_PASSWORD')]);
    expect(stderr).not.toContain('hunter2');
  });

  it('a NATS that it cannot reach', async () => {
    const host = `127.0.0.1:${(await reserveFreePort()).port}`;
    const { code, stdout } = await joining(`nats://torpor@${host}`, { TORPOR_NATS_PASSWORD: 'hunter2' })
      .ended;
    expect([code, fatalIn(stdout)]).toEqual([
      1,
      expect.stringContaining(`Cannot connect to NATS at ${host}`),
    ]);
    expect(stdout).not.toContain('hunter2');
  });
});

describeWithLab('in an empty network namespace', () => {
  it.each([[['serve', 'router']], [['worker', '--allow-unlimited']]])(
    '%j listens beyond loopback only with the flag',
    (command) => {
      function outputOf(...flags: string[]) {
        const cli = [
          process.execPath,
          join(packageRoot(), 'dist/apps/cli/src/main.js'),
          ...command,
          ...flags,
        ];
        const { stdout, stderr } = spawnSync('unshare', ['--map-root-user', '--net', ...cli], {
          env: {
            PATH: process.env.PATH,
            TORPOR_DATA: temporaryDirectory(),
            TORPOR_LISTEN_ADDRESS: '0.0.0.0',
            TORPOR_NATS_URL: 'nats://127.0.0.1',
            TORPOR_STORE_URL: pathToFileURL(temporaryDirectory()).href,
            TORPOR_RUNSC: '/bin/false',
            TORPOR_RELAY: '/bin/false',
            TORPOR_START_WAIT_SECONDS: '0',
          },
          timeout: 60_000,
        });
        return `${stdout}${stderr}`;
      }
      expect(outputOf()).toContain('will not listen on 0.0.0.0 without TLS');
      expect(fatalIn(outputOf('--allow-plaintext'))).toContain('Cannot connect to NATS');
    },
  );
});

describeWithLab('a cluster', () => {
  const site = new Installation();
  let lab: Lab;
  const authority = makeCertificate();

  const workerOf = async () => (await site.getActor('counter')).status?.workerAssignment?.workerPod;
  async function count(router: number) {
    const response = await fetch(lab.routers[router].url, {
      headers: { 'ate-target-actor': `${atespace}/counter`, 'torpor-token': lab.token },
    });
    const body = await response.text();
    if (!response.ok) throw new Error(`The router answered ${response.status}: ${body}`);
    return JSON.parse(body).memory;
  }

  beforeAll(async () => {
    const names = natsHosts.map((host) => `IP:${host}`).join();
    lab = await startLab({
      natsTls: { ...makeCertificate({ issuer: authority, names }), caFile: authority.certFile },
      serviceEnv: { TORPOR_WAKE_TIMEOUT_SECONDS: '100', TORPOR_GOLDEN_WARMUP_SECONDS: '1' },
    });
    site.api = connect({ endpoint: lab.gateways[1].grpc, token: lab.token });
    await site.api.control.createAtespace({ atespace: { metadata: { name: atespace } } });
    site.image = await site.pack(join(packageRoot(), 'test/programs/workbench'), ['node']);
    await site.readyTemplate('workbench');
    await site.createActor('counter');
  }, 300_000);
  afterAll(async () => {
    site.api?.close();
    await lab?.stop();
  });

  it('has two replicas of every service', async () => {
    await eventually(async () => {
      const { healthy, components } = await site.api.status.getStatus({});
      const services = components.filter(({ kind }) => kind === ComponentKind.SERVICE);
      expect([healthy, ...new Set(services.map(({ replicas }) => replicas.length))]).toEqual([true, 2]);
    });
  });

  it('counts through both routers', async () => {
    expect([await count(0), await count(1), await count(0)]).toEqual([1, 2, 3]);
  });

  it('moves an actor to another worker through S3', async () => {
    const [first, before] = [await workerOf(), await listKeys(lab.bucket, 'snapshots/')];
    await lab.workers.find(({ name }) => name === first)?.stop();
    expect(before).not.toEqual(expect.arrayContaining(await listKeys(lab.bucket, 'snapshots/')));
    expect(await count(1)).toBe(4);
    expect([first, await workerOf()].sort()).toEqual(['worker-0', 'worker-1']);
  });

  it('refuses a worker whose store is a directory of its own, or of another installation', async () => {
    const urls = lab.urls.nats.replaceAll(/:\w+@/g, '@');
    const { password } = new URL(lab.urls.nats.split(',')[0]);
    const login = { TORPOR_NATS_PASSWORD: password, TORPOR_CA_FILE: authority.certFile };
    const foreign = temporaryDirectory();
    writeFileSync(join(foreign, 'log-id'), 'another');
    const results = await Promise.all([
      joining(urls, login).ended,
      joining(urls, { ...login, TORPOR_STORE_URL: pathToFileURL(foreign).href }).ended,
    ]);
    expect(results.map(({ code, stdout }) => [code, fatalIn(stdout)])).toEqual([
      [1, expect.stringMatching(/is not the cluster's store.* Mount the services' store/)],
      [1, expect.stringContaining('the store of another installation')],
    ]);
  });

  it('is not disturbed by a second lab, which leaves nothing when it is interrupted', async () => {
    const TMPDIR = temporaryDirectory();
    const caller = spawn(process.execPath, ['-e', "require('#lab').startLab()"], {
      cwd: packageRoot(),
      env: { ...process.env, TMPDIR },
      stdio: 'ignore',
    });
    try {
      await eventually(() =>
        expect(processesWith(join(TMPDIR, readdirSync(TMPDIR)[0], 'nats-2'))).not.toEqual([]),
      );
    } finally {
      caller.kill('SIGINT');
    }
    await eventually(() => expect([...readdirSync(TMPDIR), ...processesWith(TMPDIR)]).toEqual([]));
    expect(await count(0)).toBe(5);
  });

  it('goes on without the NATS leader and one replica of every service', async () => {
    const leader = await lab.natsLeader();
    await Promise.all([leader.kill(), lab.services[0].kill()]);
    expect(await lab.natsLeader()).not.toBe(leader);
    await eventually(() => site.api.control.suspendActor({ actor: ref('counter') }));
    await site.untilState('counter', 'SUSPENDED');
    expect([await count(1), await count(1)]).toEqual([6, 7]);
  });

  it('leaves nothing behind, though a member is frozen and an actor is running', async () => {
    const { directory, workers } = lab;
    const members = processesWith(directory);
    const ownNetwork = readlinkSync('/proc/self/ns/net');
    expect(
      members.filter((pid) => readlinkSync(`/proc/${pid}/ns/net`) !== ownNetwork).length,
    ).toBeGreaterThan(5);
    await lab.postgres.freeze();
    await lab.stop();
    expect([directory, ...workers.flatMap(({ cgroups }) => cgroups)].filter(existsSync)).toEqual([]);
    await eventually(() => expect([...processesWith(directory), ...processesWith(lab.token)]).toEqual([]));
  });
});
