import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import {
  eventually,
  httpGet,
  nodeCounter,
  pythonCounter,
  runScript,
  untilListening,
  useSandboxes,
} from '#test-harness';
import { ociSpecs } from './index.js';

const bench = useSandboxes();
const idle = ['sleep', 'infinity'];

describe('across a restore', () => {
  it.each([
    ['Node', nodeCounter()],
    ['Python', pythonCounter()],
  ])('a %s server keeps its memory, twice over', async (_, args) => {
    const spec = bench.spec(bench.container(args));
    let sandbox = await bench.boot(spec);
    await untilListening(sandbox);
    expect(await httpGet(sandbox)).toBe('1');
    sandbox = await bench.sleepAndWake(sandbox, spec);
    expect(await httpGet(sandbox)).toBe('2');
    await sandbox.freeze();
    sandbox = await bench.sleepAndWake(sandbox, spec);
    expect(await httpGet(sandbox)).toBe('3');
  });

  it('a saved connection loses no byte of what was under way, and any other is reset', async () => {
    const echo = `let resets = 0;
      require('net').createServer((socket) => socket.on('error', () => resets++).pipe(socket)).listen(7);
      require('http').createServer((_, res) => res.end(String(resets))).listen(80)`;
    const spec = bench.spec(bench.container(['node', '-e', echo]));
    let sandbox = await bench.boot(spec);
    await untilListening(sandbox);
    let connection = await sandbox.connect(7);
    const unsaved = await sandbox.connect(7);
    const sent: Buffer[] = [];
    for (const spared of [[unsaved], []]) {
      // Nothing reads the echo, so it fills the host's window and backs up into the sandbox.
      sent.push(randomBytes(400_000));
      await new Promise((resolve) => connection.write(sent.at(-1), resolve));
      await eventually(() => expect(connection.readableLength).toBeGreaterThan(0));
      const checkpoint = bench.directory();
      await sandbox.checkpoint(checkpoint, { saved: new Map([['echo', connection]]), unsaved: spared });
      if (spared.length > 0) {
        await sandbox.thaw();
        unsaved.write('still here');
        expect(String((await once(unsaved, 'data'))[0])).toBe('still here');
      }
      await sandbox.destroy();
      sandbox = await bench.restore(spec, checkpoint);
      const restored = sandbox.takeSavedConnections();
      expect([...restored.keys()]).toEqual(['echo']);
      connection = restored.get('echo');
    }
    expect((await buffer(connection.end())).equals(Buffer.concat(sent))).toBe(true);
    expect(await httpGet(sandbox)).toBe('1');
  });

  it('two containers share localhost, keep their own files, and run commands', async () => {
    const spec = bench.spec(
      bench.container(['sh', '-c', 'echo early; exec sleep infinity']),
      bench.container(['sh', '-c', 'python3 -c "$2" & echo $! > /pid; wait $!', ...pythonCounter()], {
        name: 'side',
      }),
    );
    let sandbox = await bench.boot(spec);
    await untilListening(sandbox);
    for (const container of ['main', 'side']) {
      await runScript(sandbox, `echo ${container} > /who`, { container });
      await sandbox.spawn(container, { args: ['sh', '-c', 'sleep 1000; :', `in-${container}`] });
    }
    sandbox = await bench.sleepAndWake(sandbox, spec);
    for (const container of ['main', 'side']) {
      const script = `cat /who; grep -al "[i]n-${container}" /proc/[0-9]*/cmdline | wc -l`;
      expect((await runScript(sandbox, script, { container })).stdout).toBe(`${container}\n1\n`);
    }
    const fetch = `python3 -c 'import urllib.request as u; print(u.urlopen("http://localhost").read())'`;
    expect((await runScript(sandbox, fetch)).stdout).toBe("b'1'\n");
    await runScript(sandbox, 'kill $(cat /pid)', { container: 'side' });
    expect(await sandbox.ended).toMatchObject({
      cause: 'exited',
      container: 'side',
      exitCode: 143,
      lastOutput: expect.stringContaining('early'),
    });
  });

  it('a non-root user serves port 80 and keeps a durable directory that has moved', async () => {
    const withData = (source: string) =>
      bench.spec(
        bench.container(pythonCounter(), {
          user: { uid: 1000, gid: 2000 },
          cwd: '/work/here',
          capabilities: ['CAP_NET_BIND_SERVICE'],
          mounts: [{ source, destination: '/data', readonly: false }],
        }),
      );
    const [before, after] = [bench.directory(), bench.directory()];
    for (const directory of [before, after]) chmodSync(directory, 0o777);
    let sandbox = await bench.boot(withData(before));
    await untilListening(sandbox);
    expect(
      await runScript(sandbox, 'echo a > /data/a; echo b > /tmp/b; echo c > c; echo d > /dev/stdout'),
    ).toEqual({
      stdout: 'd\n',
      stderr: '',
      code: 0,
    });
    const checkpoint = await bench.save(sandbox);
    cpSync(before, after, { recursive: true });
    sandbox = await bench.restore(withData(after), checkpoint);
    expect(await httpGet(sandbox)).toBe('1');
    const { stdout, stderr } = await runScript(
      sandbox,
      'id -u; id -G; cat /data/a /tmp/b c > /data/all; touch /no',
    );
    expect(stdout).toBe('1000\n2000\n');
    expect(stderr).toContain('Permission denied');
    expect(readFileSync(join(after, 'all'), 'utf8')).toBe('a\nb\nc\n');
  });

  it.each([
    ['Node', nodeCounter()],
    ['Python', pythonCounter()],
  ])('outbound port 80 and DNS are captured beside a %s server on port 80', async (_, args) => {
    const spec = bench.spec(bench.container(idle));
    const capture = async (sandbox: Awaited<ReturnType<typeof bench.boot>>, word: string) => {
      await sandbox.listen({ address: '127.0.0.2', port: 80 }, (connection, { address }) =>
        connection.end(`${word} ${address}`).resume(),
      );
      await sandbox.listenForDatagrams({ address: '127.0.0.53', port: 53 }, (query, reply) =>
        reply(Buffer.from(`${word} ${query}`)),
      );
    };
    const callOut = `python3 -c '
import socket
print(socket.create_connection(("127.0.0.2", 80)).makefile().read())
udp = socket.socket(type=socket.SOCK_DGRAM); udp.connect(("127.0.0.53", 53)); udp.send(b"name?")
print(udp.recv(99).decode())'`;
    let sandbox = await bench.boot(spec);
    await capture(sandbox, 'before');
    await runScript(sandbox, '', { args: ['sh', '-c', '"$@" > /dev/null 2>&1 &', 'sh', ...args] });
    await untilListening(sandbox);
    expect((await runScript(sandbox, callOut)).stdout).toBe('before 127.0.0.2\nbefore name?\n');
    expect(await httpGet(sandbox)).toBe('1');
    sandbox = await bench.sleepAndWake(sandbox, spec);
    const waiting = runScript(sandbox, callOut);
    await capture(sandbox, 'after');
    expect((await waiting).stdout).toBe('after 127.0.0.2\nafter name?\n');
    expect(await httpGet(sandbox)).toBe('2');
  });

  it('a server still answers when it was saved amid closed, half-open and busy connections', async () => {
    const spec = bench.spec(bench.container(nodeCounter()));
    let sandbox = await bench.boot(spec);
    await untilListening(sandbox);
    for (const round of [1, 2]) {
      for (let n = 0; n < 20; n++) await text((await sandbox.connect(80)).end('GET / HTTP/1.0\r\n\r\n'));
      (await sandbox.connect(80)).write('GET / HT');
      const dials = Promise.allSettled(Array.from({ length: 50 }, () => sandbox.connect(80)));
      sandbox = await bench.sleepAndWake(sandbox, spec);
      await dials;
      expect(await httpGet(sandbox)).toBe(String(21 * round));
    }
  });

  it('a program that prints without pause is saved, and is still heard afterwards', async () => {
    const spec = bench.spec(
      bench.container(['sh', '-c', 'while [ ! -e /stop ]; do seq 20000; done; echo last; exit 3']),
    );
    const sandbox = await bench.sleepAndWake(await bench.boot(spec), spec);
    await runScript(sandbox, 'touch /stop');
    const { exitCode, lastOutput } = await sandbox.ended;
    expect(exitCode).toBe(3);
    expect(lastOutput).toMatch(/20000\nlast\n$/);
    expect(lastOutput.length).toBeLessThanOrEqual(8192);
  });
});

describe('a checkpoint', () => {
  it('names no host path, and is refused when newer, damaged or given other containers', async () => {
    const spec = bench.spec(bench.container(idle));
    const checkpoint = await bench.save(await bench.boot(spec));
    const file = join(checkpoint, 'sandbox.json');
    const record = readFileSync(file, 'utf8');
    expect(record + JSON.stringify(ociSpecs(spec))).not.toContain(bench.root);

    const refusal = (given = spec) => bench.restore(given, checkpoint).catch(({ reason }) => reason);
    expect(await refusal(bench.spec(bench.container(idle, { name: 'other' })))).toBe('SANDBOX_SPEC_MISMATCH');
    expect(await refusal(bench.spec({ ...bench.container(idle), mounts: [] }))).toBe('SANDBOX_SPEC_MISMATCH');
    writeFileSync(join(checkpoint, 'checkpoint.img'), 'not an image');
    expect(await refusal()).toBe('SANDBOX_RUNTIME_FAILED');
    writeFileSync(file, JSON.stringify({ version: 2 }));
    expect(await refusal()).toBe('CHECKPOINT_TOO_NEW');
    writeFileSync(file, record.slice(0, 50));
    expect(await refusal()).toBe('CHECKPOINT_DAMAGED');
    expect(bench.processes()).toEqual([]);
  });
});
