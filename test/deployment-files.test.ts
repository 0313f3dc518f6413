import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { serviceNames } from '#health';
import { workerUserEntry } from '#servers';
import { variables } from '#service-host';
import { temporaryDirectory } from '#test-harness';
import { composeConfig, readComposeFile } from './deployment/compose.js';
import { ApiServer, makeSite, render } from './deployment/kubernetes.js';
import { alertRules } from './deployment/queries.js';
import { describeWithDeploymentTools, infra, tool } from './deployment/tools.js';

const stopSeconds = variables.TORPOR_WORKER_STOP_SECONDS.form.parse(undefined);

describe('make-env.sh', () => {
  it.each([
    ['MASTER_KEY=mine\n'],
    ['\ufeffMASTER_KEY=mine\r\n# ROOT_TOKEN=old\r\n'],
    ['export MASTER_KEY=mine'],
  ])('keeps what %j has, and adds the rest once', async (text) => {
    const file = join(temporaryDirectory(), '.env');
    writeFileSync(file, text);
    for (const _ of [1, 2]) await tool([infra('compose/make-env.sh'), file]);
    const result = readFileSync(file, 'utf8');
    expect([result.startsWith(text), statSync(file).mode & 0o777]).toEqual([true, 0o600]);
    expect(result.match(/MASTER_KEY=|^ROOT_TOKEN=[0-9a-f]{64}$/gm)).toHaveLength(2);
  });

  it('adds no second master key to a file that it cannot read', async () => {
    const file = join(temporaryDirectory(), '.env');
    writeFileSync(file, '\ufeffMASTER_KEY=mine\r\n', 'utf16le');
    await expect(tool([infra('compose/make-env.sh'), file])).rejects.toThrow('Save it as UTF-8');
    expect(readFileSync(file, 'utf16le')).toBe('\ufeffMASTER_KEY=mine\r\n');
  });
});

describeWithDeploymentTools('docker-compose.yml', ['docker-compose'], () => {
  let file: Awaited<ReturnType<typeof readComposeFile>>;
  const holdersOf = (secret: string) =>
    Object.keys(file.services).filter((name) =>
      JSON.stringify(file.services[name]).includes(file.secrets[secret]),
    );
  beforeAll(async () => {
    file = await readComposeFile();
  });

  it('is valid, and mounts only files that exist', () => {
    const binds = Object.values(file.services).flatMap(({ volumes = [] }) =>
      volumes.filter(({ type }) => type === 'bind'),
    );
    expect([file.warnings, ...binds.filter(({ source }) => !existsSync(source))]).toEqual(['']);
  });

  it('has a default for no secret', async () => {
    const envFile = join(temporaryDirectory(), '.env');
    for (const missing of Object.keys(file.secrets)) {
      const others = Object.entries(file.secrets).filter(([name]) => name !== missing);
      writeFileSync(envFile, others.map((pair) => pair.join('=')).join('\n'));
      await expect(composeConfig(envFile)).rejects.toThrow(new RegExp(`${missing} is missing.*make-env.sh`));
    }
  });

  it('publishes ports on loopback alone', () => {
    const ports = Object.values(file.services).flatMap(({ ports = [] }) => ports);
    expect(new Set(ports.map(({ host_ip }) => host_ip))).toEqual(new Set(['127.0.0.1']));
  });

  it('gives a service only variables that it reads', () => {
    for (const name of [...serviceNames, 'worker']) {
      const given = Object.keys(file.services[name].environment ?? {}).filter((key) => /^TORPOR_/.test(key));
      expect(given.filter((key) => !variables[key]?.readers.includes(name))).toEqual([]);
    }
  });

  it("keeps the worker from the services' secrets and servers", () => {
    const held = Object.keys(file.secrets).filter((secret) => holdersOf(secret).includes('worker'));
    expect(held.sort()).toEqual(['NATS_WORKER_PASSWORD', 'S3_PASSWORD']);
    expect(holdersOf('MASTER_KEY')).toEqual(['identity']);
    const { worker, postgres, redis } = file.services;
    const closed = Object.keys({ ...postgres.networks, ...redis.networks });
    expect(closed.filter((network) => network in worker.networks)).toEqual([]);
    expect(readFileSync(infra('compose/nats.conf'), 'utf8')).toContain(
      workerUserEntry('worker-0', '?').replace('"?"', '$NATS_WORKER_PASSWORD'),
    );
  });
});

describe('make-site.sh', () => {
  it.each([
    [[], 'Usage'],
    [['/nowhere', 'two'], 'WORKERS must be a number'],
    [['/nowhere', '0'], 'WORKERS must be a number'],
    [[infra('site'), '2'], 'outside the checkout'],
  ])('refuses %j', (args, complaint) =>
    expect(tool([infra('kubernetes/make-site.sh'), ...args])).rejects.toThrow(complaint),
  );
});

describeWithDeploymentTools('the kustomization', ['kubectl', 'kube-apiserver', 'etcd'], () => {
  const server = new ApiServer();
  const site = join(temporaryDirectory(), "Ann's site");
  let workloads: Awaited<ReturnType<typeof render>>;

  /** Asks for one pod of a workload, as its controller would. The API server checks a pod more closely than a template. */
  function tryPod({ metadata, spec }, namespace: string) {
    const claims = (spec.volumeClaimTemplates ?? []).map(({ metadata: { name } }) => ({
      name,
      persistentVolumeClaim: { claimName: name },
    }));
    const pod = { ...spec.template.spec, volumes: [...spec.template.spec.volumes, ...claims] };
    const file = join(temporaryDirectory(), 'pod.json');
    writeFileSync(
      file,
      JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: metadata.name }, spec: pod }),
    );
    return server.kubectl('create', '--dry-run=server', '--namespace', namespace, '--filename', file);
  }

  beforeAll(async () => {
    await Promise.all([server.start(), makeSite(site, 1)]);
    workloads = (await render(site)).filter(({ spec }) => spec?.template);
  });
  afterAll(() => server.stop());

  it('is accepted by a real API server, without a warning', async () => {
    const { stdout } = await server.kubectl('apply', '--validate=strict', '--warnings-as-errors', '-k', site);
    expect(stdout).toContain('statefulset.apps/worker created');
  });

  it('has valid pods, of which only the worker needs more than the level "restricted"', async () => {
    await server.kubectl('label', 'namespace', 'default', 'pod-security.kubernetes.io/enforce=restricted');
    for (const namespace of ['default', 'torpor'])
      await server.kubectl('create', 'serviceaccount', 'default', '--namespace', namespace);
    expect(workloads).toHaveLength(5);
    for (const workload of workloads) {
      if (workload.metadata.name !== 'worker') await tryPod(workload, 'default');
      else {
        await expect(tryPod(workload, 'default')).rejects.toThrow('violates PodSecurity');
        await tryPod(workload, 'torpor');
      }
    }
  });

  it('runs every service twice, and gives a worker time to drain', () => {
    const replicas = workloads.flatMap(({ spec }) =>
      (spec.template.spec.containers[0].args?.slice(1) ?? []).map((name) => [name, spec.replicas]),
    );
    expect(replicas.sort()).toEqual(serviceNames.map((name) => [name, 2]).sort());
    const worker = workloads.find(({ metadata }) => metadata.name === 'worker').spec.template.spec;
    expect(worker.terminationGracePeriodSeconds).toBeGreaterThan(stopSeconds);
  });

  it('takes one more worker, with no change to a secret that exists or to the pods of the others', async () => {
    const kept = readdirSync(site, { recursive: true, encoding: 'utf8' }).filter(
      (file) => !/^(workers|nats-users.conf|workers\/kustomization.yaml)$/.test(file),
    );
    const contents = () => kept.map((file) => readFileSync(join(site, file), 'utf8'));
    const worker = async () => JSON.parse((await server.kubectl('get', 'sts/worker', '-o=json')).stdout).spec;
    const [before, { template }] = [contents(), await worker()];
    await makeSite(site, 2);
    await server.kubectl('apply', '-k', site);
    expect([contents(), await worker()]).toMatchObject([before, { replicas: 2, template }]);
    expect(readFileSync(join(site, 'nats-users.conf'), 'utf8')).toContain(
      workerUserEntry('worker-1', readFileSync(join(site, 'workers/worker-1'), 'utf8').trim()),
    );
    expect(kept.filter((file) => statSync(join(site, file)).mode & 0o077)).toEqual([]);
  });
});

describeWithDeploymentTools("the worker's unit", ['systemd-analyze'], () => {
  const unit = infra('systemd/torpor-worker.service');

  it('passes systemd-analyze', async () => {
    const version = Number(/\d+/.exec((await tool(['systemd-analyze', '--version'])).stdout));
    const { stderr } = await tool(['systemd-analyze', 'verify', unit], {
      XDG_RUNTIME_DIR: temporaryDirectory(),
    });
    // It exits with 0 despite a line that it cannot read, and also speaks of the machine's own units.
    const complaints = stderr.split('\n').filter((line) => line.includes('torpor-worker'));
    expect(complaints).toEqual(version < 254 ? [expect.stringContaining("'DelegateSubgroup'")] : []);
  });

  it('gives the worker time to drain', () => {
    const [, seconds] = /^TimeoutStopSec=(\d+)$/m.exec(readFileSync(unit, 'utf8')) ?? [];
    expect(Number(seconds)).toBeGreaterThan(stopSeconds);
  });
});

describeWithDeploymentTools('promtool', ['promtool'], () => {
  it('accepts the configuration and its rules', async () => {
    const { stdout } = await tool(['promtool', 'check', 'config', infra('monitoring/prometheus.yaml')]);
    expect(stdout).toContain(`SUCCESS: ${alertRules.length} rules found`);
  });

  it('finds that each alert fires for its fault, and none without', async () => {
    const cases = join(__dirname, 'deployment/alert-cases.yaml');
    await tool(['promtool', 'test', 'rules', cases]);
    expect(alertRules.filter(({ alert }) => !readFileSync(cases, 'utf8').includes(alert))).toEqual([]);
  });
});
