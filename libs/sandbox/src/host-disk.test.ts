import { readdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { runScript, useSandboxes } from '#test-harness';

const bench = useSandboxes();
const MiB = 1024 * 1024;

function specWith(data: string, readonly = false) {
  const mounts = [{ source: data, destination: '/data', readonly }];
  // All that a template could ask for to get at the relay.
  return bench.spec(
    bench.container(['sleep', 'infinity'], { mounts, capabilities: ['CAP_SYS_PTRACE', 'CAP_SYS_ADMIN'] }),
  );
}

const bytesOfState = () =>
  readdirSync(bench.stateDirectory, { recursive: true, encoding: 'utf8' })
    .map((name) => statSync(join(bench.stateDirectory, name)))
    .reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);

it('counts root writes, and deleted files that are open or mapped, but not the checkpoint that it came from', async () => {
  const spec = specWith(bench.directory());
  const checkpoint = await bench.save(await bench.boot(spec));
  const sandbox = await bench.restore(spec, checkpoint);
  rmSync(checkpoint, { recursive: true });
  const before = await sandbox.heldSpace();
  expect(before).toMatchObject({ bytes: 0, files: 0 });

  const map = `import ctypes, os, time
fd = os.open('/data/mapped', os.O_RDWR | os.O_CREAT); os.ftruncate(fd, 2 << 20)
ctypes.CDLL(None).mmap(0, 2 << 20, 3, 1, fd, 0); os.close(fd); os.unlink('/data/mapped')
if not os.fork(): time.sleep(999)`;
  const script = `exec >/dev/null 2>&1; python3 -c "$MAP"; head -c 32M /dev/zero | tr '\\0' x > /big
    exec 3> /data/memfd:runsc-memory; rm /data/memfd*; head -c 1M /dev/zero >&3; sleep 999 &`;
  await runScript(sandbox, script, { env: ['PATH=/usr/bin', `MAP=${map}`] });
  const after = await sandbox.heldSpace();
  expect(after).toMatchObject({ bytes: 3 * MiB, files: 2 });
  expect(after.memoryBytes - before.memoryBytes).toBeGreaterThanOrEqual(32 * MiB);
});

it("keeps its output, the relay's and gVisor's complaints off the disk", async () => {
  const sandbox = await bench.boot(specWith(bench.directory()));
  const before = bytesOfState();
  const unknownCalls = `python3 -c 'import ctypes; [ctypes.CDLL(None).syscall(n % 100 + 500) for n in range(5000)]'`;
  const { stdout } = await runScript(
    sandbox,
    `for pid in 1 $(pgrep sleep); do head -c 4M /dev/zero > /proc/$pid/fd/2 && echo written; done; ${unknownCalls}`,
  );
  expect(stdout).toBe('written\nwritten\n');
  expect(bytesOfState()).toBe(before);
});

it('cannot take disk without writing it, also after a restore', async () => {
  const data = bench.directory();
  const spec = specWith(data);
  const sandbox = await bench.sleepAndWake(await bench.boot(spec), spec);
  expect((await runScript(sandbox, 'fallocate -l 64M /data/taken')).stderr).toMatch(/not supported/);
  expect(statSync(join(data, 'taken')).blocks).toBe(0);
  // The C library then writes instead.
  expect(await runScript(sandbox, 'fallocate --posix -l 1M /data/written')).toMatchObject({ code: 0 });
  expect(statSync(join(data, 'written')).size).toBe(MiB);

  const diskless = await bench.boot(specWith(data, true));
  expect(await runScript(diskless, 'fallocate -l 1M /tmp/taken')).toMatchObject({ code: 0 });
});

it('mounts and makes nothing outside through a link that an earlier run left in a mount', async () => {
  const [data, inner, outside] = [bench.directory(), bench.directory(), bench.directory()];
  symlinkSync(outside, join(data, 'link'));
  const mounts = [
    { source: data, destination: '/data', readonly: false },
    { source: inner, destination: '/data/link/inner', readonly: false },
  ];
  const sandbox = await bench.boot(bench.spec(bench.container(['sleep', 'infinity'], { mounts })));
  await runScript(sandbox, 'touch /data/link/inner/file /data/link/beside');
  expect([readdirSync(inner), readdirSync(outside)]).toEqual([['file'], []]);
});
