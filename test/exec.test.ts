import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, readlinkSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { connect } from '#sdk';
import {
  collect,
  eventually,
  Installation,
  processesOf,
  ref,
  refusalOf,
  temporaryDirectory,
} from '#test-harness';
import { packageRoot } from '#toolchain';

const site = new Installation();
const { whileDown, workerOf } = processesOf(site);
const actor = ref('box');
const sh = (script: string, more = {}) => ({ args: ['sh', '-c', script], ...more });

beforeAll(async () => {
  // The sandbox template must not wait for this.
  await site.start({ env: { TORPOR_LEASE_SECONDS: '60', TORPOR_GOLDEN_WARMUP_SECONDS: '3600' } });
  const folder = temporaryDirectory();
  writeFileSync(join(folder, 'given'), 'given\n');
  expect(await torpor(`deploy ${folder} --name test/sandbox`)).toMatchObject({ code: 0 });
  await site.createActor('box', 'sandbox');
});
afterAll(() => site.stop());

/** The CLI, with something on its standard input. */
function torpor(line: string, { input = '', command = [] as string[] } = {}) {
  const args = [join(packageRoot(), 'dist/apps/cli/src/main.js'), ...line.split(' '), ...command];
  return new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) => {
    const env = { PATH: process.env.PATH, TORPOR_DATA: site.torpor.data };
    const child = execFile(process.execPath, args, { env }, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin?.end(input);
  });
}

/** Reads a stream of responses in the background. */
function watch(responses) {
  const seen = { started: undefined, stdout: '', stderr: '', exited: undefined };
  const ended = (async () => {
    for await (const { event } of responses)
      seen[event.case] = event.case.startsWith('std')
        ? seen[event.case] + Buffer.from(event.value)
        : event.value;
    return seen;
  })();
  ended.catch(() => {});
  return { seen, ended, until: (text: string) => eventually(() => expect(seen.stdout).toContain(text)) };
}

function exec(first: object, client = site.api) {
  const requests = new PassThrough({ objectMode: true });
  requests.write({ actor, ...first });
  const type = (text: string) => requests.write({ stdin: Buffer.from(text) });
  return { requests, type, ...watch(client.exec.exec(requests)) };
}

const listedIds = async () => (await site.api.exec.listCommands({ actor })).commands.map(({ id }) => id);

describe('a command', () => {
  it('runs from the CLI in a sleeping actor that has no program of its own', async () => {
    expect(await site.stateOf('box')).toBe('SUSPENDED');
    const command = ['sh', '-c', 'cat given -; timeout 60 echo $WORD >&2; exit 3'];
    expect(await torpor('exec test/box -e WORD=hushed --', { input: 'piped\n', command })).toEqual({
      code: 3,
      stdout: 'given\npiped\n',
      stderr: 'hushed\n',
    });
    const overHttp = `--endpoint ${site.torpor.connection().http}`;
    expect(await torpor(`shell test/box ${overHttp}`, { input: 'echo $0' })).toEqual({
      code: 0,
      stdout: 'bash\n',
      stderr: '',
    });
    expect(await torpor('exec test/box -- absent')).toMatchObject({
      code: 127,
      stderr: expect.stringContaining('There is no program "absent"'),
    });
    const entries = await site.auditEntries({ action: 'exec' });
    expect(entries).toMatchObject([
      { resourceRef: 'box', atespace: 'test' },
      { message: 'NOT_FOUND: PROGRAM_NOT_FOUND' },
    ]);
    expect(JSON.stringify(entries.map(({ metadata }) => metadata))).not.toMatch(/hushed|piped/);
  });

  it('gives plain JSON the end of its output', async () => {
    const { http, token } = site.torpor.connection();
    const response = await fetch(`${http}/torpor.v1.ExecService/RunCommand`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: JSON.stringify({
        actor,
        command: { args: ['cat'] },
        stdin: btoa('0123456789'),
        maxOutputBytes: 4,
      }),
    });
    expect(await response.json()).toEqual({
      exit: { code: 0, time: expect.any(String) },
      stdout: btoa('6789'),
      stdoutDroppedBytes: '6',
    });
    const elsewhere = site.api.exec.runCommand({ actor, container: 'other', command: sh('') });
    expect((await refusalOf(elsewhere)).message).toMatch(/no container "other". It has: app/);
    expect((await refusalOf(exec({}).ended)).message).toMatch(/either a command or an id/);
  });

  it('has a terminal over HTTP/1.1, and is killed when its caller leaves', async () => {
    const browser = connect({ data: site.torpor.data, endpoint: site.torpor.connection().http });
    const tab = new AbortController();
    const command = { args: ['bash'], terminal: { rows: 24, columns: 80 }, id: 'tab' };
    const { until } = watch(browser.exec.streamCommand({ actor, command }, { signal: tab.signal }));
    await until('# ');
    const target = { actor, id: 'tab' };
    await browser.exec.resizeCommand({ ...target, size: { rows: 31, columns: 97 } });
    await browser.exec.writeCommand({ ...target, stdin: Buffer.from('echo pid=$$ $LINES/$COLUMNS\r') });
    await until(' 31/97');
    const [{ pid }] = (await browser.exec.listCommands({ actor })).commands;
    tab.abort();
    await site.api.exec.runCommand({ actor, command: sh(`while kill -0 ${pid}; do sleep 0.05; done`) });
    expect(await listedIds()).toEqual([]);
    browser.close();
  });

  it('is killed when its token is revoked', async () => {
    await site.api.access.createUser({
      user: { metadata: { name: 'agent' }, policies: [{ policy: 'readwrite', atespace: 'test' }] },
    });
    const { secret, token } = await site.api.access.createToken({ user: 'agent' });
    const agent = connect({ endpoint: site.torpor.connection().grpc, token: secret });
    const streamed = exec({ command: sh('sleep 1000', { id: 'streamed' }) }, agent);
    const unary = refusalOf(agent.exec.runCommand({ actor, command: sh('sleep 1000', { id: 'unary' }) }));
    await eventually(async () => expect((await listedIds()).sort()).toEqual(['streamed', 'unary']));
    await site.api.access.revokeToken({ name: token?.metadata?.name });
    expect([(await refusalOf(streamed.ended)).code, (await unary).code]).toEqual([
      'UNAUTHENTICATED',
      'UNAUTHENTICATED',
    ]);
    await eventually(async () => expect(await listedIds()).toEqual([]));
    agent.close();
  });

  it("goes on through a checkpoint and its worker's restart, and sleeps with its actor until that wakes on another", async () => {
    const command = ['sh', '-c', 'echo waiting; sleep 1000'];
    expect((await torpor('exec test/box -d --id daemon --', { command })).stdout).toBe('daemon\n');
    const echo = exec({ command: sh('while read word; do echo got $word; done', { id: 'echo' }) });
    await eventually(() => expect(echo.seen.started).toBeDefined());
    await site.api.timeline.checkpointActor({ actor });
    echo.type('one\n');
    await echo.until('got one');
    const first = await workerOf('box');
    await whileDown(first, 'SIGKILL', async () => echo.type('two\n'));
    await echo.until('got two');

    await site.api.control.drainWorker({ worker: { name: first } });
    await site.api.control.suspendActor({ actor });
    expect(await refusalOf(echo.ended)).toMatchObject({ code: 'ABORTED', reason: 'ACTOR_ASLEEP' });
    expect(await site.stateOf('box')).toBe('SUSPENDED');

    const again = exec({ id: 'echo', stdin: Buffer.from('three\n'), closeStdin: true });
    expect(await again.ended).toMatchObject({ stdout: 'got one\ngot two\ngot three\n', exited: { code: 0 } });
    expect(await workerOf('box')).not.toBe(first);
    expect((await torpor('command list test/box')).stdout).toMatch(
      /daemon +app +RUNNING .*\necho +app +EXITED +0/,
    );
    await site.api.exec.signalCommand({ actor, id: 'daemon', signal: 'term' });
    expect(await torpor('command attach test/box daemon')).toEqual({
      code: 143,
      stdout: 'waiting\n',
      stderr: '',
    });
  });

  it('ends its call at a rewind, which brings back the commands of its point', async () => {
    const echo = exec({ command: sh('while read word; do echo got $word; done', { id: 'echo' }) });
    echo.type('one\n');
    await echo.until('got one');
    await site.api.timeline.checkpointActor({ actor, name: 'before' });
    echo.type('two\n');
    await echo.until('got two');
    await site.api.exec.startCommand({ actor, command: sh('sleep 1000', { id: 'later' }) });

    await site.api.timeline.rewindActor({ actor, point: 'before' });
    expect(await refusalOf(echo.ended)).toMatchObject({ code: 'ABORTED', reason: 'ACTOR_REWOUND' });
    expect(await listedIds()).not.toContain('later');
    const again = exec({ id: 'echo', stdin: Buffer.from('three\n'), closeStdin: true });
    expect((await again.ended).stdout).toBe('got one\ngot three\n');
  });
});

describe('files', () => {
  it('are copied in and out as a tree by the CLI', async () => {
    const [tree, back] = [join(temporaryDirectory(), 'tree'), temporaryDirectory()];
    const content = randomBytes(3_000_000);
    mkdirSync(join(tree, 'a b'), { recursive: true });
    writeFileSync(join(tree, 'a b/large'), content, { mode: 0o750 });
    writeFileSync(join(tree, 'empty'), '');
    symlinkSync('a b/large', join(tree, 'inner'));
    symlinkSync('/etc/hosts', join(tree, 'outer'));
    expect(await torpor(`cp ${tree} test/box:/data`)).toMatchObject({
      code: 0,
      stderr: 'Copied 2 files, 2.9MiB.\n',
    });
    expect((await torpor(`cp test/box:/data/tree/. ${back}`)).stderr).toMatch(
      /^warning: "outer" was left out.*\nCopied 2/,
    );
    expect(readFileSync(join(back, 'a b/large')).equals(content)).toBe(true);
    expect([statSync(join(back, 'a b/large')).mode & 0o777, readlinkSync(join(back, 'inner'))]).toEqual([
      0o750,
      'a b/large',
    ]);

    const { files } = site.api;
    const page = await files.listFiles({ actor, path: '/data/tree', pageSize: 3 });
    const rest = await files.listFiles({ actor, path: '/data/tree', pageToken: page.nextPageToken });
    expect([page, rest].map(({ files }) => files.map(({ name }) => name))).toEqual([
      ['a b', 'empty', 'inner'],
      ['outer'],
    ]);
    await files.removeFile({ actor, path: '/data/tree', recursive: true });
    expect(await refusalOf(collect(files.readFile({ actor, path: '/data/tree/empty' })))).toEqual({
      code: 'NOT_FOUND',
      reason: 'FILE_NOT_FOUND',
      message: 'Cannot read "/data/tree/empty" in the actor: there is no such file or directory.',
    });
  });

  it('stay as they were when a write is cancelled', async () => {
    const { files } = site.api;
    const names = async () => (await files.listFiles({ actor })).files.map(({ name }) => name);
    const caller = new AbortController();
    async function* requests() {
      yield { actor, path: 'given', data: Buffer.from('half') };
      await eventually(async () => expect(await names()).toHaveLength(2));
      caller.abort();
    }
    expect((await refusalOf(files.writeFile(requests(), { signal: caller.signal }))).code).toBe('CANCELLED');
    await eventually(async () => expect(await names()).toEqual(['given']));
    const pieces = await collect(files.readFile({ actor, path: 'given' }));
    expect(`${Buffer.concat(pieces.map(({ data }) => data))}`).toBe('given\n');
  });
});
