import { createHash, randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import { CommandSpecSchema, CopyEntrySchema, FileType } from '#protocol';
import { idleProgram, type Sandbox } from '#sandbox';
import { collect, eventually, refusalOf, useSandboxes } from '#test-harness';
import { CommandSession, copyParts, Files, listCommands, singleFileParts } from './index.js';

const bench = useSandboxes();
const mebibyte = 1024 * 1024;
const user = { uid: 1000, gid: 1000 };
const stopping = new TorporError({ code: 'UNAVAILABLE', reason: 'SERVICE_STOPPING', message: '' });
let sandbox: Sandbox;
let usable: Promise<unknown>;

async function boot(more = {}) {
  const spec = bench.spec(bench.container(idleProgram, { cwd: '/home', ...more }));
  sandbox = await bench.boot(spec);
  usable = Promise.resolve();
  return spec;
}

function doorTo(service: 'commands' | 'files', signal = new AbortController().signal) {
  const open = () => usable.then(() => sandbox.openService('main', service));
  return { container: 'main', signal, open, reopen: open };
}

const start = (script: string | string[], { foreground = true, signal = undefined, ...spec } = {}) =>
  CommandSession.start(
    doorTo('commands', signal),
    create(CommandSpecSchema, { args: Array.isArray(script) ? script : ['sh', '-c', script], ...spec }),
    { foreground, stdin: true },
  );

const attach = (id: string, offset = 0n, follow = true) =>
  CommandSession.attach(doorTo('commands'), id, { offset, follow });

/** Reads a session in the background. */
function watch(session: CommandSession) {
  const seen = { stdout: '', stderr: '', droppedBytes: 0n, exited: undefined, offset: 0n };
  const ended = (async () => {
    for await (const { event, offset } of session.events()) {
      if (event.case === 'stdout' || event.case === 'stderr')
        seen[event.case] += Buffer.from(event.value).toString('latin1');
      else if (event.case !== 'started') seen[event.case] = event.value;
      seen.offset = offset;
    }
    await session.finish();
    return seen;
  })();
  return { seen, ended };
}

const run = async (script, spec = {}) => watch(await start(script, spec)).ended;
const listed = () => listCommands(doorTo('commands'));
const countOf = async (pattern: string) =>
  Number((await run(`grep -al "^${pattern}" /proc/[0-9]*/cmdline | wc -l`)).stdout);
const digestOf = (bytes: Buffer | string) => createHash('sha256').update(bytes, 'latin1').digest('hex');

describe('commands', () => {
  it("take their container's user, variables and directory, and say why they cannot start", async () => {
    await boot({ user, env: ['PATH=/usr/bin', 'KEPT=1', 'WORD=old'] });
    await run('mkdir below');
    const script = 'echo $(id -u) $PWD $KEPT "$WORD" $(env | grep -c ^WORD=); echo oops >&2; exit 9';
    expect(await run(script, { env: { WORD: 'a=$b' }, cwd: 'below' })).toMatchObject({
      stdout: '1000 /home/below 1 a=$b 1\n',
      stderr: 'oops\n',
      exited: { code: 9, signal: '', timedOut: false },
    });
    expect(await refusalOf(start(['absent']))).toMatchObject({
      code: 'NOT_FOUND',
      reason: 'PROGRAM_NOT_FOUND',
    });
    expect((await refusalOf(start(['/etc/hosts']))).reason).toBe('PROGRAM_NOT_STARTED');
    expect((await refusalOf(start('true', { cwd: 'absent' }))).message).toMatch(
      /"\/home\/absent": no such file/,
    );
    expect((await refusalOf(start(['true', 'x'.repeat(mebibyte)]))).reason).toBe('COMMAND_TOO_LARGE');
    expect((await refusalOf(attach('absent'))).reason).toBe('COMMAND_NOT_FOUND');
    expect(await listed()).toEqual([]);
  });

  it('end with all that they started at a timeout or a cancel, but not when Torpor breaks off', async () => {
    await boot();
    const script = ['bash', '-mc', 'sleep 777 & wait'];
    expect((await run(script, { timeoutSeconds: 0.3 })).exited).toMatchObject({
      code: 137,
      signal: 'SIGKILL',
      timedOut: true,
    });
    const [cancelled, brokenOff] = [new AbortController(), new AbortController()];
    await start(script, { signal: cancelled.signal });
    await start(script, { signal: brokenOff.signal, id: 'spared' });
    await eventually(async () => expect(await countOf('sleep.777')).toBe(2));
    brokenOff.abort(stopping);
    cancelled.abort();
    await eventually(async () => expect(await listed()).toMatchObject([{ id: 'spared', background: true }]));
    await eventually(async () => expect(await countOf('sleep.777')).toBe(1));

    // What a command leaves running neither holds up its end nor dies of its own output.
    await run('(while sleep 0.05; do echo on; touch /tmp/alive; done) &');
    await run('rm -f /tmp/alive; until test -e /tmp/alive; do sleep 0.05; done');
  });

  it('have a terminal, with resizing, Ctrl-C and signals', async () => {
    await boot({ user });
    const script = 'trap "stty size" WINCH; trap "echo usr" USR1; echo $TERM; while :; do sleep 0.05; done';
    const session = await start(script, { terminal: { rows: 24, columns: 80 } });
    const { seen, ended } = watch(session);
    await eventually(() => expect(seen.stdout).toBe('xterm-256color\r\n'));
    await session.resize({ rows: 50, columns: 132 });
    await eventually(() => expect(seen.stdout).toContain('50 132\r\n'));
    await session.signal(10);
    await eventually(() => expect(seen.stdout).toContain('usr\r\n'));
    await session.write(Buffer.of(3));
    expect((await ended).exited).toMatchObject({ code: 130 });
  });

  it('lose and repeat no byte either way when checkpoints cut their stream', async () => {
    await boot();
    const input = randomBytes(12 * mebibyte);
    const session = await start(['cat']);
    const { seen, ended } = watch(session);
    const written = session.write(input).then(() => session.closeInput());
    for (const share of [0.1, 0.4]) {
      while (seen.stdout.length < input.length * share) await new Promise(setImmediate);
      expect(seen.exited).toBeUndefined();
      usable = sandbox.checkpoint(bench.directory()).then(() => sandbox.thaw());
      await usable;
    }
    await Promise.all([written, ended]);
    expect([digestOf(seen.stdout), seen.droppedBytes]).toEqual([digestOf(input), 0n]);
  });

  it('survive a restore in the background, where their last 1 MiB and their exit are kept', async () => {
    const spec = await boot();
    const background = (id: string, script: string) => start(script, { foreground: false, id });
    await (await background('chatty', 'head -c 3145725 /dev/zero; printf end >&2; exit 4')).finish();
    await (await background('reader', 'echo ready; read word; echo $word')).finish();
    expect((await refusalOf(background('reader', 'true'))).reason).toBe('COMMAND_EXISTS');
    await eventually(async () => expect((await listed())[0]?.exit?.code).toBe(4));
    sandbox = await bench.sleepAndWake(sandbox, spec);

    const chatty = await watch(await attach('chatty')).ended;
    expect([chatty.droppedBytes, chatty.stdout.length, chatty.stderr, chatty.exited?.code]).toEqual([
      BigInt(2 * mebibyte),
      mebibyte - 3,
      'end',
      4,
    ]);
    const soFar = await watch(await attach('reader', 0n, false)).ended;
    expect(soFar).toMatchObject({ stdout: 'ready\n', exited: undefined });
    const writer = await CommandSession.attach(doorTo('commands'), 'reader');
    await writer.deliver(Buffer.from('hello\n'), { isLast: true });
    await writer.finish();
    expect(await watch(await attach('reader', soFar.offset)).ended).toMatchObject({
      stdout: 'hello\n',
      exited: { code: 0 },
    });

    for (let count = 0; count < 32; count++) await (await start(['true'], { foreground: false })).finish();
    await eventually(async () =>
      expect((await listed()).map(({ args }) => args[0])).toEqual(Array(32).fill('true')),
    );

    // Those that have ended in the foreground count too, once a gateway's end has taken their callers.
    const gateway = new AbortController();
    for (let count = 0; count < 3; count++) await start(['false'], { signal: gateway.signal });
    await eventually(async () => expect((await listed()).filter(({ exit }) => exit)).toHaveLength(35));
    gateway.abort(stopping);
    await eventually(async () => expect(await listed()).toHaveLength(32));
  });
});

describe('files', () => {
  const files = (signal?: AbortSignal) => new Files(doorTo('files', signal));
  async function* streamOf(...items) {
    yield* items;
  }
  const write = (path: string, text: string, mode?: number) =>
    files().upload(path, singleFileParts(mode, streamOf({ data: Buffer.from(text), finish: true })));
  const read = async (path: string, offset = 0n, length = 0n) =>
    (await collect(files().read(path, offset, length))).map(({ data }) => data ?? '').join('');
  const entry = (path: string, type: FileType, more = {}, data = '') => ({
    entry: create(CopyEntrySchema, {
      path: Buffer.from(path, 'latin1'),
      type,
      size: BigInt(data.length),
      ...more,
    }),
    data: Buffer.from(data),
  });
  const upload = (path: string, ...requests) =>
    files().upload(
      path,
      copyParts(streamOf(...requests), () => {}),
    );

  it("are written, read, listed and removed as the container's user", async () => {
    await boot({ user });
    expect(await write('new/deep/a', 'hello', 0o750)).toMatchObject({
      name: 'a',
      size: 5n,
      mode: 0o750,
      ...user,
    });
    await run('ln -s deep/a new/link; mkfifo new/pipe');
    expect(await write('new/link', 'hello again')).toMatchObject({ mode: 0o750 });
    expect([await read('/home/new/deep/a'), await read('new/link', 6n, 3n)]).toEqual(['hello again', 'aga']);
    expect(await read('/proc/self/cmdline')).toContain('--files');

    const page = await files().list('new', Buffer.alloc(0), 2);
    expect(page.files).toMatchObject([
      { name: 'deep', type: FileType.DIRECTORY },
      { name: 'link', type: FileType.SYMLINK, linkTarget: 'deep/a' },
    ]);
    expect(await files().list('new', page.last, 2)).toEqual({
      files: [expect.objectContaining({ name: 'pipe', type: FileType.OTHER })],
    });

    const refusals = {
      FILE_NOT_FOUND: () => read('absent'),
      IS_A_DIRECTORY: () => write('new', ''),
      NOT_A_DIRECTORY: () => write('new/link/below', ''),
      NOT_A_REGULAR_FILE: () => read('new/pipe'),
      FILE_NOT_PERMITTED: () => write('/mine', 'x'.repeat(2 * mebibyte)),
      DIRECTORY_NOT_EMPTY: () => files().remove('new', false),
      INVALID_PATH: () => files().remove('new/..', true),
    };
    for (const [reason, call] of Object.entries(refusals))
      expect((await refusalOf(call())).reason).toBe(reason);

    await run('ln -s new shortcut');
    await files().remove('shortcut/', true);
    expect(await read('new/deep/a')).toBe('hello again');
    await files().remove('new', true);
    expect((await files().list('', Buffer.alloc(0), 10)).files).toEqual([]);
  });

  it('stay as they were when a write is unfinished or cancelled', async () => {
    const data = bench.directory();
    writeFileSync(join(data, 'kept'), 'old');
    await boot({ mounts: [{ source: data, destination: '/data', readonly: false }] });
    const piece = { data: Buffer.from('new'), finish: false };
    const unfinished = files().upload('/data/kept', singleFileParts(undefined, streamOf(piece)));
    expect((await refusalOf(unfinished)).reason).toBe('UPLOAD_INCOMPLETE');
    const short = upload('/data/kept', entry('', FileType.FILE, { size: 9n }, 'new'));
    expect((await refusalOf(short)).message).toMatch(/lacks 6 of its 9 bytes/);

    const caller = new AbortController();
    async function* cancelling() {
      yield { data: Buffer.alloc(mebibyte), finish: false };
      await eventually(() => expect(readdirSync(data).length).toBeGreaterThan(1));
      caller.abort();
    }
    await refusalOf(files(caller.signal).upload('/data/kept', singleFileParts(undefined, cancelling())));
    await eventually(() => expect(readdirSync(data)).toEqual(['kept']));
    expect(readFileSync(join(data, 'kept'), 'utf8')).toBe('old');
    await write('/data/kept', 'newer');
    expect(statSync(join(data, 'kept')).size).toBe(5);
  });

  it('go in and out as trees, with modes, times, links and names that are not UTF-8', async () => {
    await boot({ user });
    const modifyTime = { seconds: 1_000_000_000n, nanos: 0 };
    const tree = [
      entry('', FileType.DIRECTORY, { mode: 0o755 }),
      entry('closed', FileType.DIRECTORY, { mode: 0o555 }),
      entry('closed/\xff', FileType.FILE, { mode: 0o700, modifyTime }, 'content'),
      entry('link', FileType.SYMLINK, { mode: 0o777, linkTarget: Buffer.from('closed') }),
    ];
    await upload('tree', ...tree);
    const [total, ...parts] = await collect(files().download('tree'));
    const entries = parts.flatMap(({ entry }) => entry ?? []).sort((a, b) => Buffer.compare(a.path, b.path));
    const essence = ({ path, type, mode, linkTarget }) => [path, type, mode, `${linkTarget}`];
    expect(entries.map(essence)).toEqual(tree.map(({ entry }) => essence(entry)));
    expect([total, entries[2]?.modifyTime]).toMatchObject([{ totalBytes: 7n }, modifyTime]);
    expect(parts.map(({ data }) => data ?? '').join('')).toBe('content');
    for (const path of ['../out', '/out', 'a//b'])
      expect((await refusalOf(upload('tree', tree[0], entry(path, FileType.FILE)))).reason).toBe(
        'INVALID_ENTRY',
      );
  });
});
