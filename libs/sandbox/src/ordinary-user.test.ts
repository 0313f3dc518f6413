import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { useSandboxes } from '#test-harness';
import { packageRoot } from '#toolchain';
import { createGvisorDriver } from './index.js';

const bench = useSandboxes();
const nobody = 65534;

/** Loads the built library before it gives up root, for the checkout may be closed to others. */
const supervisor = `
const { createGvisorDriver } = require('#sandbox');
const { stateDirectory, spec, runtime, checkpoint } = JSON.parse(process.argv[1]);
if (process.getuid() === 0) { process.setgroups([]); process.setgid(${nobody}); process.setuid(${nobody}); }
process.on('SIGINT', () => {});
setInterval(() => process.kill(-process.pid, 'SIGINT'), 20);

async function run(sandbox, container, script) {
  const command = await sandbox.spawn(container, { args: ['sh', '-c', script] });
  for (const output of [command.stdio, command.stderr]) output.pipe(process.stdout, { end: false });
  await Promise.all([command.stdio, command.stderr].map((output) => require('events').once(output, 'end')));
}

(async () => {
  const driver = await createGvisorDriver({ stateDirectory, spares: 1 });
  const first = await driver.boot(spec, runtime);
  await run(first, 'main', 'id -u > /kept');
  await run(first, 'side', 'id -u > /tmp/kept');
  await first.checkpoint(checkpoint);
  await first.destroy();
  await (await driver.restore(spec, runtime, checkpoint)).destroy();
  let spare;
  while (!([spare] = require('fs').readdirSync(stateDirectory + '/spares')).length)
    await require('timers/promises').setTimeout(20);
  const second = await driver.restore(spec, runtime, checkpoint);
  console.log('from a spare:', second.id === spare);
  await second.freeze();
  await second.thaw();
  await run(second, 'main', 'cat /kept; echo main > /data/main');
  await run(second, 'side', 'cat /tmp/kept; cat /data/main');
  // The host counts in ticks of 10 ms, which those commands may not have filled.
  for (let round = 0; round < 100 && !(await second.cpuMillis()); round++)
    await run(second, 'main', 'i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done');
  console.log('used CPU:', (await second.cpuMillis()) > 0);
  await run(second, 'main', 'exec 3> /data/gone; rm /data/gone; head -c 4096 /dev/zero >&3; sleep 999 >/dev/null 2>&1 &');
  const { bytes, memoryBytes } = await second.heldSpace();
  console.log('held:', bytes, memoryBytes > 0);
  spec.containers[0].user.uid = 1000;
  await driver.boot(spec, runtime).catch(({ reason }) => console.log(reason));
  process.exit(0);
})();`;

it('an ordinary user runs the whole cycle through Ctrl-Cs, and what it leaves behind can be destroyed', async () => {
  const [stateDirectory, checkpoint, data] = [bench.directory(), bench.directory(), bench.directory()];
  const runtime = { runsc: join(bench.root, 'runsc'), relay: join(bench.root, 'relay') };
  copyFileSync(bench.runtime.runsc, runtime.runsc);
  copyFileSync(bench.runtime.relay, runtime.relay);
  if (process.getuid?.() === 0)
    for (const path of [bench.root, join(bench.root, 'rootfs'), stateDirectory, checkpoint, data])
      chownSync(path, nobody, nobody);
  chmodSync(data, 0o777);
  const container = (name: string, uid: number) => {
    const mounts = [{ source: data, destination: '/data', readonly: uid !== 0, exclusive: true }];
    const whole = bench.container(['sleep', 'infinity'], { name, user: { uid, gid: uid }, mounts });
    // Node may be installed where only root can go.
    return { ...whole, mounts: whole.mounts.filter(({ source }) => source !== process.execPath) };
  };
  const spec = {
    ...bench.spec(container('main', 0), container('side', 1000)),
    limits: { memoryBytes: 2 ** 28 },
  };

  const child = spawn(
    process.execPath,
    ['-e', supervisor, JSON.stringify({ stateDirectory, spec, runtime, checkpoint })],
    {
      cwd: packageRoot(),
      detached: true,
    },
  );
  try {
    const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
    expect(output + errors).toBe(
      'from a spare: true\n0\n1000\nmain\nused CPU: true\nheld: 4096 true\nWORKER_NEEDS_ROOT\n',
    );
    expect(readdirSync(data).map((name) => readFileSync(join(data, name), 'utf8'))).toEqual(['main\n']);
    expect(bench.processes()).toContainEqual({ pid: expect.any(Number), name: 'runsc-sandbox' });
  } finally {
    await (await createGvisorDriver({ stateDirectory })).destroyLeftovers();
  }
  expect(bench.processes()).toEqual([]);
});
