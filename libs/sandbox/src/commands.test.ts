import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, runScript, useSandboxes } from '#test-harness';
import type { ContainerSpec } from './index.js';

const bench = useSandboxes();
const boot = (more?: Partial<ContainerSpec>) =>
  bench.boot(bench.spec(bench.container(['sleep', 'infinity'], more)));

describe('a command in a sandbox', () => {
  it('gets its environment, directory and user, and gives both outputs and its exit code', async () => {
    const sandbox = await boot();
    const options = { env: ['PATH=/usr/bin', 'WORD=a "b"\n$c'], cwd: '/tmp', user: { uid: 7, gid: 8 } };
    expect(
      await runScript(sandbox, 'printf "%s " "$WORD" $PWD $(id -u) $(id -g); echo oops >&2; exit 9', options),
    ).toEqual({
      stdout: 'a "b"\n$c /tmp 7 8 ',
      stderr: 'oops\n',
      code: 9,
    });
    await expect(sandbox.spawn('main', { args: ['absent'] })).rejects.toThrow(/"absent".*No such file/);
    await expect(sandbox.spawn('main', { args: ['true'], cwd: '/absent' })).rejects.toThrow(
      /working directory/,
    );
    await expect(sandbox.spawn('main', { args: ['a\0b'] })).rejects.toThrow(/NUL/);
    await expect(sandbox.spawn('other', { args: ['true'] })).rejects.toMatchObject({ code: 'NOT_FOUND' });
  });

  it('reads its input, and takes signals alone or as a group', async () => {
    const sandbox = await boot();
    const reader = await sandbox.spawn('main', { args: ['sh', '-c', 'exit $(cat)'] });
    reader.stdio.end('42');
    expect(await reader.exited).toBe(42);

    const sleepers = async () =>
      (await runScript(sandbox, 'grep -al "^sleep.77" /proc/[0-9]*/cmdline | wc -l')).stdout;
    for (const [target, left] of [
      ['group', '0\n'],
      ['process', '1\n'],
    ] as const) {
      const shell = await sandbox.spawn('main', { args: ['sh', '-c', 'sleep 777 & wait'] });
      await eventually(async () => expect(await sleepers()).toBe('1\n'));
      shell.signal('SIGTERM', target);
      expect(await shell.exited).toBe(143);
      await eventually(async () => expect(await sleepers()).toBe(left));
    }
  });

  it('can have a terminal, with resizing and Ctrl-C', async () => {
    const sandbox = await boot({ user: { uid: 1000, gid: 1000 } });
    const script = 'trap "stty size" WINCH; stty size; while :; do sleep 0.05; done';
    const shell = await sandbox.spawn('main', {
      args: ['sh', '-c', script],
      terminal: { rows: 24, columns: 80 },
    });
    let screen = '';
    shell.stdio.on('data', (bytes) => {
      screen += bytes;
    });
    await eventually(() => expect(screen).toBe('24 80\r\n'));
    shell.resize({ rows: 50, columns: 132 });
    await eventually(() => expect(screen).toContain('50 132\r\n'));
    shell.stdio.write('\x03');
    expect(await shell.exited).toBe(130);
    await eventually(() => expect(shell.stdio.readableEnded).toBe(true));
  });

  it('leaves no zombie, holds nothing of the relay, and cannot signal it away', async () => {
    const sandbox = await boot();
    await runScript(sandbox, 'for i in 1 2 3 4 5; do (true &); done; kill -TERM 1; kill -INT 1');
    await eventually(async () =>
      expect((await runScript(sandbox, 'cat /proc/[0-9]*/stat | grep -c ") Z"')).stdout).toBe('0\n'),
    );
    expect((await runScript(sandbox, 'ls /proc/$$/fd')).stdout).toBe('0\n1\n2\n');
    expect((await runScript(sandbox, 'echo a line for the log > /proc/1/fd/1')).code).toBe(0);
  });

  it('has only the capabilities of its container', async () => {
    const sandbox = await boot({ capabilities: ['CAP_NET_BIND_SERVICE', 'CAP_SYS_CHROOT'] });
    expect((await runScript(sandbox, 'grep -E "^Cap(Eff|Bnd)" /proc/self/status')).stdout).toBe(
      'CapEff:\t0000000000040400\nCapBnd:\t0000000000040400\n',
    );
    await expect(boot({ capabilities: ['FLY'] })).rejects.toMatchObject({ reason: 'UNKNOWN_CAPABILITY' });
  });

  it('sees the usual system files and its mounts, and no writes of another sandbox', async () => {
    const [writable, readable] = [bench.directory(), bench.directory()];
    writeFileSync(join(readable, 'given'), 'given\n');
    const mounts = [
      { source: readable, destination: '/data/ro', readonly: true },
      { source: writable, destination: '/data', readonly: false },
    ];
    const [sandbox, other] = await Promise.all([boot({ mounts }), boot()]);
    const script = `set -e; cp /data/ro/given /data/copy; touch /tmp/a /dev/shm/a /mine; head -c1 /dev/urandom > /dev/null
      getent hosts $(uname -n); touch /data/ro/new`;
    expect(await runScript(sandbox, script)).toMatchObject({
      stdout: expect.stringMatching(/^127.0.0.1 +localhost actor\n$/),
      stderr: expect.stringContaining('Read-only file system'),
    });
    expect(readFileSync(join(writable, 'copy'), 'utf8')).toBe('given\n');
    expect((await runScript(other, 'test -e /mine || test -e /tmp/a')).code).toBe(1);
  });
});
