import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, runScript, useSandboxes } from '#test-harness';
import { createGvisorDriver, type Limits, type Sandbox } from './index.js';

const bench = useSandboxes();
const shell = (script: string, limits: Limits = {}) =>
  bench.spec(bench.container(['sh', '-c', script], { limits }));
const idle = () => shell('exec sleep infinity');
const sandboxDirectories = () =>
  readdirSync(join(bench.stateDirectory, 'sandboxes')).map((id) =>
    join(bench.stateDirectory, 'sandboxes', id),
  );
const works = async (sandbox: Sandbox) => expect((await runScript(sandbox, 'echo ok')).stdout).toBe('ok\n');

function expectNothingLeft() {
  expect(bench.processes()).toEqual([]);
  expect(sandboxDirectories()).toEqual([]);
}

describe('a sandbox', () => {
  it('reports the exit code and last words of its program', async () => {
    const sandbox = await bench.boot(shell('sleep 100 & echo goodbye >&2; exit 5'));
    expect(await sandbox.ended).toEqual({
      cause: 'exited',
      container: 'main',
      exitCode: 5,
      lastOutput: 'goodbye\n',
    });
    await Promise.all([sandbox.destroy(), sandbox.destroy()]);
    expectNothingLeft();
    await expect(sandbox.connect(80)).rejects.toMatchObject({ reason: 'SANDBOX_GONE' });
  });

  it('names an absent program or image, and leaves nothing', async () => {
    await expect(bench.boot(bench.spec(bench.container(['absent'])))).rejects.toThrow(
      /"absent".*No such file/,
    );
    await expect(bench.boot(bench.spec(bench.container(['sh'], { rootfs: '/absent' })))).rejects.toThrow(
      /\/absent/,
    );
    expectNothingLeft();
  });

  it('is noticed when it dies, even frozen', async () => {
    const sandbox = await bench.boot(idle());
    await sandbox.freeze();
    for (const { pid, name } of bench.processes()) if (name === 'runsc-sandbox') process.kill(pid, 'SIGKILL');
    expect(await sandbox.ended).toMatchObject({ cause: 'sandbox-died' });
    await expect(sandbox.thaw()).rejects.toMatchObject({ reason: 'SANDBOX_GONE' });
  });

  it.each(['its control socket', 'runsc'])('stands still while frozen through %s', async (way) => {
    const data = bench.directory();
    const mounts = [{ source: data, destination: '/data', readonly: false }];
    const spec = bench.spec(
      bench.container(['sh', '-c', 'while :; do echo >> /data/ticks; done'], { mounts }),
    );
    const sandbox = await bench.boot(spec);
    const ticks = () => readFileSync(join(data, 'ticks')).length;
    await eventually(async () => expect(await sandbox.cpuMillis()).toBeGreaterThan(500));
    await eventually(ticks);
    const [directory = ''] = sandboxDirectories();
    const state = () =>
      readdirSync(directory, { recursive: true, encoding: 'utf8' })
        .filter((name) => name.endsWith('.state'))
        .map((name) => JSON.parse(readFileSync(join(directory, name), 'utf8')).status);
    if (way === 'runsc') hideControlSocket(directory);

    await Promise.all([sandbox.freeze(), sandbox.freeze()]);
    expect(state()).toEqual([way === 'runsc' ? 'paused' : 'running']);
    const frozenAt = ticks();
    await works(await bench.boot(idle()));
    expect(ticks()).toBe(frozenAt);
    const usedMillis = await sandbox.cpuMillis();
    await Promise.all([sandbox.thaw(), sandbox.thaw()]);
    await eventually(() => expect(ticks()).toBeGreaterThan(frozenAt));
    await eventually(async () => expect(await sandbox.cpuMillis()).toBeGreaterThan(usedMillis));
  });

  it('takes overlapping calls in turn, and outlives a failed checkpoint', async () => {
    const sandbox = await bench.boot(idle());
    const saved = bench.directory();
    await Promise.all([
      sandbox.freeze(),
      sandbox.checkpoint(saved),
      sandbox.thaw(),
      sandbox.freeze(),
      sandbox.thaw(),
    ]);
    await expect(sandbox.checkpoint(saved)).rejects.toMatchObject({ reason: 'SANDBOX_RUNTIME_FAILED' });
    await sandbox.thaw();
    await works(sandbox);
    await works(await bench.restore(idle(), saved));
  });

  it('is destroyed even while a call hangs', async () => {
    const sandbox = await bench.boot(idle());
    for (const { pid } of bench.processes()) process.kill(pid, 'SIGSTOP');
    const calls = Promise.allSettled([
      sandbox.freeze(),
      sandbox.checkpoint(bench.directory()),
      sandbox.connect(80),
    ]);
    await works(await bench.boot(idle()));
    await sandbox.destroy();
    expect(await calls).toMatchObject(Array(3).fill({ reason: { reason: 'SANDBOX_GONE' } }));
    expect(sandboxDirectories()).toHaveLength(1);
  });

  it('is destroyed as a leftover by the next driver, which spares its own and its neighbours', async () => {
    const neighbour = await (await createGvisorDriver({ stateDirectory: bench.directory() })).boot(
      idle(),
      bench.runtime,
    );
    const leftover = await bench.boot(shell('exec sleep infinity', { cpuMillis: 1000 }));
    const next = await createGvisorDriver(bench);
    const own = await next.boot(idle(), bench.runtime);
    try {
      await next.destroyLeftovers();
      expect(await leftover.ended).toMatchObject({ cause: 'sandbox-died' });
      await Promise.all([works(own), works(neighbour)]);
    } finally {
      await Promise.all([own.destroy(), neighbour.destroy()]);
    }
    expectNothingLeft();
  });

  it('is held to its limits, or else the driver warns', async () => {
    if (bench.driver.limitsWarning) return expect(bench.driver.limitsWarning).toMatch(/not enforced.*cgroup/);
    const spec = shell('exec sleep infinity', { memoryBytes: 64 * 1024 * 1024, cpuMillis: 900 });
    const sandbox = await bench.sleepAndWake(await bench.boot(spec), spec);
    const [directory = ''] = sandboxDirectories();
    const home = JSON.parse(readFileSync(join(directory, 'cgroup.json'), 'utf8'));
    const cgroup = join(home.cpu, `torpor-${directory.split('/').at(-1)}`);
    expect(readFileSync(join(cgroup, home.version === 1 ? 'cpu.cfs_quota_us' : 'cpu.max'), 'utf8')).toMatch(
      /^90000\s/,
    );

    await sandbox.spawn('main', { args: ['python3', '-c', 'hog = b"x" * 2**29'] });
    expect(await sandbox.ended).toMatchObject({ cause: 'out-of-memory', detail: '64 MiB' });
    await sandbox.destroy();
    expect(existsSync(cgroup)).toBe(false);
    expectNothingLeft();
  });
});

/** As a release of runsc would that keeps its control socket elsewhere. */
function hideControlSocket(directory: string) {
  const files = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  const [socket = '', state = ''] = ['.sock', '.state'].map((end) =>
    files.find((name) => name.endsWith(end)),
  );
  renameSync(join(directory, socket), join(directory, 'elsewhere.sock'));
  writeFileSync(
    join(directory, state),
    readFileSync(join(directory, state), 'utf8').replace(socket, 'elsewhere.sock'),
  );
}
