import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { httpGet, nodeCounter, runScript, untilListening, useSandboxes } from '#test-harness';
import { packageRoot } from '#toolchain';
import { createGvisorDriver, type SandboxSpec } from './index.js';

const bench = useSandboxes();
afterEach(async () => {
  await (await createGvisorDriver(bench)).destroyLeftovers();
  expect(bench.processes()).toEqual([]);
});

const sandboxes = () => join(bench.stateDirectory, 'sandboxes');

/** Boots a sandbox in another process, which then runs `steps` and is killed. */
async function orphan(spec: SandboxSpec, steps = '') {
  const script = `(async () => {
    const [library, options, spec, runtime] = JSON.parse(process.env.GIVEN);
    const sandbox = await (await require(library).createGvisorDriver(options)).boot(spec, runtime);
    ${steps};
    process.kill(process.pid, 'SIGKILL');
  })()`;
  const library = join(packageRoot(), 'dist/libs/sandbox/src/index.js');
  const GIVEN = JSON.stringify([library, { stateDirectory: bench.stateDirectory }, spec, bench.runtime]);
  const host = spawn(process.execPath, ['-e', script], { env: { ...process.env, GIVEN }, stdio: 'inherit' });
  expect(await once(host, 'exit')).toEqual([null, 'SIGKILL']);
  return `${readdirSync(sandboxes())[0]}`;
}

const idle = (name = 'main') =>
  bench.container(['sleep', 'infinity'], { name, env: ['PATH=/usr/bin', `WHO=${name}`] });

it('takes over two containers and a listener from a host that died in heavy traffic', async () => {
  const spec = bench.spec(bench.container(nodeCounter()), idle('side'));
  const id = await orphan(
    spec,
    `await sandbox.listen({ address: '127.0.0.2', port: 81 }, () => {});
    for (let i = 0; i < 8; i++) {
      const { stdio } = await sandbox.spawn('main', { args: ['cat'] });
      stdio.write(Buffer.alloc(2 ** 26, 10));
      await require('events').once(stdio.resume(), 'data');
    }`,
  );
  const { sandbox, frozen } = await bench.driver.adopt(id);
  await bench.driver.destroyLeftovers();
  expect(frozen).toBe(false);
  await untilListening(sandbox);
  expect(await httpGet(sandbox)).toBe('1');
  expect((await runScript(sandbox, 'echo $WHO', { container: 'side' })).stdout).toBe('side\n');
  await sandbox.listen({ address: '127.0.0.2', port: 81 }, (connection) => connection.end('heard'));
  expect((await runScript(sandbox, 'bash -c "cat < /dev/tcp/127.0.0.2/81"')).stdout).toBe('heard');
  expect(await httpGet(await bench.sleepAndWake(sandbox, spec))).toBe('2');
});

it.each([
  ['frozen', 'await sandbox.freeze()', false, true],
  ['frozen, unsure of it', 'await sandbox.freeze()', true, false],
  ['running, unsure of it', '', true, false],
])('takes over a sandbox that its host left %s', async (_story, steps, unsure, expected) => {
  const id = await orphan(bench.spec(idle()), steps);
  if (unsure) writeFileSync(join(sandboxes(), id, 'freezer'), '1');
  const { sandbox, frozen } = await bench.driver.adopt(id);
  expect(frozen).toBe(expected);
  await sandbox.thaw();
  expect((await runScript(sandbox, 'echo ok')).stdout).toBe('ok\n');
  await sandbox.destroy();
});

it('takes over a sandbox that was being saved', async () => {
  const saved = bench.directory();
  const spec = bench.spec(bench.container(nodeCounter()));
  const id = await orphan(
    spec,
    `sandbox.checkpoint(${JSON.stringify(saved)});
    while (!require('fs').readdirSync(${JSON.stringify(saved)}).length) await new Promise(setImmediate)`,
  );
  const { sandbox } = await bench.driver.adopt(id);
  const woken = await bench.sleepAndWake(sandbox, spec);
  await untilListening(woken);
  expect(await httpGet(woken)).toBe('1');
});

it('tells of a program that exited, and of a sandbox that died, while it had no host', async () => {
  const exiting = await orphan(bench.spec(bench.container(['sh', '-c', 'sleep 0.2; exit 4'])));
  const { sandbox } = await bench.driver.adopt(exiting);
  expect(await sandbox.ended).toMatchObject({ cause: 'exited', exitCode: 4 });
  await sandbox.destroy();

  const dying = await orphan(bench.spec(idle()));
  for (const { pid, name } of bench.processes()) if (name === 'runsc-sandbox') process.kill(pid, 'SIGKILL');
  const dead = (await bench.driver.adopt(dying)).sandbox;
  expect(await dead.ended).toMatchObject({ cause: 'sandbox-died' });
  await dead.destroy();
  await expect(bench.driver.adopt(dying)).rejects.toMatchObject({ reason: 'SANDBOX_NOT_ADOPTABLE' });
});

describe('a runsc that hangs', () => {
  const impatient = () => createGvisorDriver({ ...bench, timeoutMs: 2000 });

  it('ends a sandbox that cannot be frozen, with the reason, and spares its neighbour', async () => {
    // Adopted, so that the boot is not held to the short timeout.
    const { sandbox } = await (await impatient()).adopt(await orphan(bench.spec(idle())));
    await runScript(sandbox, 'true');
    for (const { pid } of bench.processes()) process.kill(pid, 'SIGSTOP');
    const neighbour = await bench.boot(bench.spec(idle()));
    await expect(sandbox.freeze()).rejects.toMatchObject({ reason: 'SANDBOX_RUNTIME_HUNG' });
    expect(await sandbox.ended).toMatchObject({
      cause: 'runtime-hung',
      detail: expect.stringContaining('Pause'),
    });
    await sandbox.destroy();
    expect((await runScript(neighbour, 'echo ok')).stdout).toBe('ok\n');
  });

  it('fails a boot, which leaves nothing', async () => {
    const runsc = join(bench.directory(), 'runsc');
    writeFileSync(runsc, '#!/bin/sh\n[ "$1" = flags ] || exec sleep 600\n', { mode: 0o755 });
    const boot = (await impatient()).boot(bench.spec(idle()), { ...bench.runtime, runsc });
    await expect(boot).rejects.toThrow('runsc run hung for 4 s.');
    expect(readdirSync(sandboxes())).toEqual([]);
  });
});
