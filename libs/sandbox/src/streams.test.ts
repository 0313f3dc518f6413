import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { eventually, httpGet, nodeCounter, pythonCounter, untilListening, useSandboxes } from '#test-harness';

const bench = useSandboxes();

async function serve(args: string[]) {
  const sandbox = await bench.boot(bench.spec(bench.container(args)));
  await untilListening(sandbox);
  return sandbox;
}

const tcpServer = (handler: string) =>
  serve([
    'node',
    '-e',
    `require('net').createServer({ allowHalfOpen: true }, (s) => { s.on('error', () => {}); ${handler} }).listen(80)`,
  ]);

const digest = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');

describe('streams into a sandbox', () => {
  it('carry bulk data both ways, and a stalled reader holds up only its own', async () => {
    const sandbox = await tcpServer('s.pipe(s)');
    const sent = randomBytes(32 * 1024 * 1024);
    const stalled = await sandbox.connect(80);
    stalled.end(sent);
    await eventually(() => expect(stalled.readableLength).toBeGreaterThan(128 * 1024));

    expect(await text((await sandbox.connect(80)).end('still served'))).toBe('still served');
    expect(stalled.readableLength).toBeLessThanOrEqual(512 * 1024);
    expect(stalled.writableFinished).toBe(false);
    expect(digest(await buffer(stalled))).toBe(digest(sent));
  });

  it('half-close from either side, and tell a reset from an end', async () => {
    const sandbox = await tcpServer(`s.once('data', (word) => {
      if (word == 'reset') return s.resetAndDestroy();
      if (word == 'tell') return s.on('end', () => s.end(global.heard)).resume();
      s.end('bye'); s.on('data', (late) => { global.heard = late; }) })`);
    const early = await sandbox.connect(80);
    early.write('hello');
    await once(early.resume(), 'end');
    await once(early.end('after your end'), 'close');
    await eventually(async () =>
      expect(await text((await sandbox.connect(80)).end('tell'))).toBe('after your end'),
    );

    const broken = await sandbox.connect(80);
    broken.write('reset');
    await expect(text(broken)).rejects.toMatchObject({ reason: 'STREAM_RESET' });
  });

  it('reach a server on ::1, and name a closed or impossible port', async () => {
    const sandbox = await serve(nodeCounter(80, '::1'));
    expect(await httpGet(sandbox)).toBe('1');
    await expect(sandbox.connect(81)).rejects.toMatchObject({ reason: 'PORT_CLOSED' });
    await expect(sandbox.connect(65536)).rejects.toMatchObject({ reason: 'INVALID_ENDPOINT' });
  });

  it.each([
    ['Node', nodeCounter()],
    ['Python', pythonCounter()],
  ])('serve 200 requests at once to %s', async (_, args) => {
    const sandbox = await serve(args);
    const answers = await Promise.all(Array.from({ length: 200 }, () => httpGet(sandbox)));
    expect(answers.map(Number).sort((a, b) => a - b)).toEqual(answers.map((_, index) => index + 1));
  });

  it.each([
    ['Node', nodeCounter()],
    ['Python', pythonCounter()],
  ])('leave no trace in the saved kernel after many requests to %s', async (_, args) => {
    const sandbox = await serve(args);
    const kernelBytesAfter = async (requests: number) => {
      const client = async () => {
        for (let sent = 0; sent < requests; sent += 4) await httpGet(sandbox);
      };
      await Promise.all([client(), client(), client(), client()]);
      const saved = bench.directory();
      await sandbox.checkpoint(saved);
      await sandbox.thaw();
      return statSync(join(saved, 'checkpoint.img')).size;
    };
    const before = await kernelBytesAfter(20);
    // A socket in TIME_WAIT takes about 6 KB.
    expect((await kernelBytesAfter(600)) - before).toBeLessThan(600_000);
  });

  it('are closed by a checkpoint, after which a thawed sandbox serves on', async () => {
    const sandbox = await tcpServer('s.pipe(s)');
    const open = await sandbox.connect(80);
    open.write(randomBytes(32 * 1024 * 1024));
    await once(open.resume(), 'data');
    await sandbox.checkpoint(bench.directory());
    expect(open.errored).toMatchObject({ reason: 'STREAM_RESET' });
    const waiting = sandbox.connect(80);
    await sandbox.thaw();
    expect(await text((await waiting).end('again'))).toBe('again');
  });
});
