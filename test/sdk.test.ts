import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { CommandError, listAll, Torpor } from '#sdk';
import { collect, eventually, Installation, temporaryDirectory } from '#test-harness';
import { packageRoot } from '#toolchain';

const site = new Installation();
const example = join(packageRoot(), 'examples/code-sandbox');
const cli = join(packageRoot(), 'dist/apps/cli/src/main.js');
let torpor: Torpor;

beforeAll(async () => {
  await site.start({ args: ['--workers', '1'] });
  const words = [join(example, 'workspace'), '--name', 'playground/sandbox', '--with', 'node'];
  expect(await site.torpor.cli('deploy', ...words)).toMatchObject({ code: 0 });
  torpor = new Torpor({ data: site.torpor.data, atespace: 'playground' });
});
afterEach(async () => {
  for await (const actor of torpor.actors.list({ atespace: '' }))
    if (actor.atespace !== 'ate-golden') await torpor.actor(actor).delete();
});
afterAll(() => {
  torpor?.close();
  return site.stop();
});

const sandbox = (name: string, client = torpor) => client.actors.getOrCreate(name, { template: 'sandbox' });
const running = async (name: string) =>
  (await collect(torpor.actor(name).commands.list())).filter(({ exit }) => !exit);

describe('the SDK', () => {
  it('gives callers that race one actor, and finds it by its labels', async () => {
    const options = { template: 'sandbox', labels: { plan: 'pro' } };
    const handles = await Promise.all(
      Array.from({ length: 6 }, () => torpor.actors.getOrCreate('a', options)),
    );
    expect(handles.filter(({ created }) => created)).toHaveLength(1);
    await expect(torpor.actors.getOrCreate('a', { template: 'other' })).rejects.toMatchObject({
      reason: 'TEMPLATE_MISMATCH',
      message: expect.stringContaining('"playground/sandbox", not "playground/other"'),
    });
    const actor = await torpor.actors.getOrCreate('a', { template: 'other', anyTemplate: true });
    await expect(torpor.actors.getOrCreate('b', { template: 'other' })).rejects.toMatchObject({
      reason: 'TEMPLATE_MISSING',
    });

    await sandbox('b');
    expect(await collect(torpor.actors.list({ labels: { plan: 'pro' }, states: ['SUSPENDED'] }))).toEqual([
      await actor.info(),
    ]);
    expect(await actor.label({ plan: null, team: 'red' })).toEqual({ team: 'red' });
    const all = await collect(
      listAll(torpor.api.control.listActors, { atespace: 'playground', pageSize: 1 }),
    );
    expect(all.map(({ metadata }) => metadata?.name)).toEqual(['a', 'b']);
    expect([await actor.delete(), await actor.delete()]).toEqual([true, false]);
    await expect(torpor.actors.get('a')).rejects.toMatchObject({ code: 'NOT_FOUND' });
  });

  it.each(['grpc', 'http'] as const)('runs commands and moves files over %s', async (protocol) => {
    const client = new Torpor({
      data: site.torpor.data,
      endpoint: site.torpor.connection()[protocol],
      atespace: 'playground',
    });
    const box = await sandbox('a', client);
    const { files, commands } = box;
    expect(
      await box.exec('cat; echo "$WHO" >&2; pwd; exit 3', { stdin: 'é ', env: { WHO: 'me' }, cwd: '/data' }),
    ).toEqual({
      exitCode: 3,
      stdout: 'é /data\n',
      stderr: 'me\n',
      timedOut: false,
      truncated: false,
    });
    expect((await box.exec(['echo', '$(id); *'])).stdout).toBe('$(id); *\n');
    const failure = await box.exec('sleep 100', { timeoutMs: 50, check: true }).catch((error) => error);
    expect(failure).toBeInstanceOf(CommandError);
    expect(failure).toMatchObject({ reason: 'COMMAND_TIMED_OUT', result: { signal: 'SIGKILL' } });
    await expect(box.exec(['no-such'])).rejects.toMatchObject({ reason: 'PROGRAM_NOT_FOUND' });

    const events = commands.stream('cat', { openStdin: true });
    await (await events.next()).value.command.write('hello');
    expect((await events.next()).value).toMatchObject({ type: 'stdout', text: 'hello' });
    await events.return(undefined);
    await eventually(async () => expect(await running('a')).toEqual([]));

    const bytes = randomBytes(5 * 1024 * 1024);
    expect(await files.write('/data/new/big', bytes, { mode: 0o600 })).toMatchObject({
      size: bytes.length,
      mode: 0o600,
    });
    expect((await files.read('/data/new/big')).equals(bytes)).toBe(true);
    expect(await files.read('/data/new/big', { offset: 7, length: 3 })).toEqual(bytes.subarray(7, 10));
    await expect(files.read('/data/new/big', { maxBytes: 10 })).rejects.toMatchObject({
      reason: 'FILE_TOO_LARGE',
    });
    await files.write('/data/new/text', Buffer.from('\uFEFFné', 'utf16le'));
    async function* breaking() {
      yield 'half';
      throw Object.assign(new Error('the source broke'), { code: 'EIO' });
    }
    await expect(files.write('/data/new/text', breaking())).rejects.toThrow('the source broke');
    expect(await files.readText('/data/new/text')).toBe('né');
    await files.remove('/data/new/big');
    await eventually(async () =>
      expect(await collect(files.list('/data/new'))).toMatchObject([{ name: 'text', type: 'file' }]),
    );
    expect([await files.exists('/data/new'), await files.exists('/data/new/big')]).toEqual([true, false]);

    const local = temporaryDirectory();
    writeFileSync(join(local, 'in'), 'there and back');
    await files.upload(join(local, 'in'), '/data/copy');
    await files.download('/data/copy', join(local, 'out'));
    expect(readFileSync(join(local, 'out'), 'utf8')).toBe('there and back');
    client.close();
  });

  it('keeps a background command through sleep and a fork, and watches that happen', async () => {
    const box = await sandbox('a');
    const events = torpor.watch({ kinds: ['actor'], withState: true, types: ['ActorSuspended'] });
    expect([(await events.next()).value, (await events.next()).value]).toMatchObject([
      { type: 'state', name: 'a' },
      { type: 'synced' },
    ]);
    const job = await box.commands.start('read word; echo "got $word"; exit 4', { openStdin: true });
    await box.suspend();
    expect((await events.next()).value).toMatchObject({ type: 'change', name: 'a' });
    await events.return(undefined);

    const twin = (await box.fork('b')).commands.get(job.id);
    await twin.write('left\n');
    expect(await twin.wait()).toEqual({ exitCode: 4, timedOut: false });
    expect(await collect(twin.output())).toMatchObject([
      { type: 'start' },
      { text: 'got left\n' },
      { type: 'exit' },
    ]);
    expect((await collect(box.history())).map(({ type }) => type).at(-1)).toBe('ActorReserved');
    expect(await collect(box.points())).toHaveLength(1);
  });

  it("calls an actor's server, at once and by a timer, and follows its log", async () => {
    const program = `require('http').createServer((request, response) => {
      if (request.url !== '/healthz') console.log(request.method, request.url);
      request.pipe(response);
    }).listen(80)`;
    await site.readyTemplate('echo', {}, { command: ['node', '-e', program] });
    const actor = await torpor.actors.create('test/a', { template: 'echo' });
    expect(await (await actor.fetch('/now?x=1', { method: 'PUT', body: 'hi' })).text()).toBe('hi');
    await actor.timers.set('soon', { afterMs: 0, request: { path: '/later' } });
    await actor.timers.set('daily', { cron: '@yearly', timeZone: 'Europe/Berlin', timeoutMs: 1500 });
    const other = await torpor.actors.create('test/b', { template: 'echo' });
    await expect(other.timers.set('daily', { cron: '@yearly' })).rejects.toMatchObject({
      reason: 'TIMER_NAME_TAKEN',
    });
    const lines = [];
    for await (const { text } of actor.logs({ follow: true })) if (lines.push(text) === 2) break;
    expect(lines).toEqual(['PUT /now?x=1', 'POST /later']);
    expect([await other.timers.delete('soon'), await actor.timers.delete('soon')]).toEqual([false, true]);
    expect(await collect(actor.timers.list())).toMatchObject([{ metadata: { name: 'daily' } }]);
  });
});

it('gives each user of the example a sandbox of their own', async () => {
  const server = spawn(process.execPath, [join(example, 'server.mjs'), '0'], {
    env: { TORPOR_DATA: site.torpor.data },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  try {
    const [url] = /http:\S+/.exec(`${await once(server.stdout, 'data')}`);
    async function as(user: string, path: string, body?: string) {
      const headers = { authorization: `Basic ${btoa(`${user}:`)}` };
      const response = await fetch(url + path, {
        method: body === undefined ? 'GET' : 'POST',
        headers,
        body,
      });
      return { status: response.status, ...(await response.json()) };
    }
    const code = 'fs.writeFileSync("hello.txt", "hi"); console.log(6 * 7)';
    expect(await as('alice@example.com', '/run', code)).toMatchObject({ exitCode: 0, stdout: '42\n' });
    expect(await as('bob', '/files/hello.txt')).toMatchObject({ status: 404 });
    expect(await as('alice@example.com', '/run', 'fs.rmSync("hello.txt"); throw 1')).toMatchObject({
      exitCode: 1,
    });
    expect(await as('alice@example.com', '/undo', '')).toMatchObject({ status: 200 });
    expect(await as('alice@example.com', '/files/hello.txt')).toEqual({ status: 200, content: 'hi' });
  } finally {
    server.kill();
  }
});

describe('torpor mcp', () => {
  const client = new Client({ name: 'test', version: '1' });
  const protocolErrors = [];
  let tools = [];
  const words = () => [cli, 'mcp', '-a', 'playground', '--template', 'sandbox', '--data', site.torpor.data];

  beforeAll(async () => {
    client.onerror = (error) => protocolErrors.push(error);
    await client.connect(new StdioClientTransport({ command: process.execPath, args: words() }));
    // From here on, the client checks each result against its tool's schema.
    ({ tools } = await client.listTools());
  });
  afterEach(() => expect(protocolErrors).toEqual([]));
  afterAll(() => client.close());

  const raw = (name: string, input = {}, options?) =>
    client.callTool({ name, arguments: input }, undefined, { timeout: 120_000, ...options });
  async function call(name: string, input = {}) {
    const { isError, content, structuredContent } = await raw(name, input);
    if (isError) throw new Error(content[0].text);
    expect(JSON.parse(content[0].text)).toEqual(structuredContent);
    return structuredContent;
  }
  const inBox = (name: string, input = {}) => call(name, { sandbox: 'box', ...input });

  it('lets a model work in a sandbox, undo that, and fork it', async () => {
    const destructive = tools
      .filter(({ annotations }) => annotations.destructiveHint)
      .map(({ name }) => name);
    expect(destructive.sort()).toEqual([
      'delete_sandbox',
      'exec',
      'kill_command',
      'rewind',
      'start_command',
      'write_file',
    ]);
    expect(await call('create_sandbox', { name: 'box' })).toEqual({
      sandbox: 'box',
      template: 'sandbox',
      created: true,
    });
    await inBox('write_file', { path: 'bin/go', content: '#!/bin/sh\necho one', executable: true });
    expect(await inBox('checkpoint', { name: 'good', reason: 'it works' })).toMatchObject({ id: '1' });
    expect(await inBox('exec', { command: 'bin/go; rm -r bin; echo oops >&2; exit 2' })).toEqual({
      exit_code: 2,
      stdout: 'one\n',
      stderr: 'oops\n',
      timed_out: false,
    });
    await expect(inBox('read_file', { path: 'bin/go' })).rejects.toThrow(/no such file.*Use list_files/);
    await expect(inBox('rewind', { checkpoint: '9' })).rejects.toThrow('See history');
    expect(await inBox('rewind', { checkpoint: 'good' })).toEqual({ checkpoint: '1', undo_checkpoint: '2' });
    expect(await inBox('list_files', { path: 'bin' })).toEqual({
      files: [{ name: 'go', type: 'file', size: 18 }],
    });
    expect((await inBox('history')).checkpoints).toMatchObject([
      { name: 'good', reason: 'it works' },
      { made_by: 'rewind' },
    ]);

    expect(await inBox('recover_sandbox')).toEqual({ recovered: false });
    const endItsProgram =
      'for p in /proc/[0-9]*; do tail -c 7 $p/cmdline | grep -qa idle && kill -9 $(basename $p); done';
    await raw('exec', { sandbox: 'box', command: endItsProgram });
    await eventually(() => expect(inBox('list_files')).rejects.toThrow(/Use recover_sandbox.*ACTOR_CRASHED/));
    expect(await inBox('recover_sandbox')).toMatchObject({ recovered: true });
    expect(await inBox('exec', { command: 'bin/go' })).toMatchObject({ stdout: 'one\n' });

    await inBox('fork', { names: ['twin'], checkpoint: 'good' });
    await inBox('delete_sandbox');
    expect((await call('list_sandboxes')).sandboxes).toMatchObject([{ sandbox: 'twin', state: 'asleep' }]);
    expect(await call('read_file', { sandbox: 'twin', path: 'bin/go' })).toEqual({
      content: '#!/bin/sh\necho one',
      encoding: 'text',
      size: 18,
    });
  });

  it('bounds output, reads any file, and ends what is cancelled', async () => {
    await call('create_sandbox', { name: 'box' });
    const long = await inBox('exec', { command: `awk 'BEGIN { while (n < 100000) print ++n }' | tee long` });
    expect(long.stdout).toMatch(/^1\n2\n.*characters left out.*\n100000\n$/s);
    expect([long.stdout.length < 17_000, long.note]).toEqual([
      true,
      expect.stringContaining('send it to a file'),
    ]);
    const first = await inBox('read_file', { path: 'long' });
    const second = await inBox('read_file', { path: 'long', offset: first.next_offset });
    const whole = await torpor.actor('box').files.readText('long');
    expect(first.content + second.content).toBe(whole.slice(0, 64 * 1024));
    expect(await inBox('exec', { command: 'echo so far; sleep 100', timeout_seconds: 0.05 })).toMatchObject({
      timed_out: true,
    });

    const png = Buffer.from('89504e470d0a1a0a0000', 'hex').toString('base64');
    await inBox('write_file', { path: 'plot', content: png, encoding: 'base64' });
    expect((await raw('read_file', { sandbox: 'box', path: 'plot' })).content[1]).toEqual({
      type: 'image',
      mimeType: 'image/png',
      data: png,
    });
    expect(await inBox('read_file', { path: '/bin/sh' })).toMatchObject({
      encoding: 'base64',
      next_offset: 256,
    });
    await expect(
      inBox('write_file', { path: 'plot', content: 'a text!', encoding: 'base64' }),
    ).rejects.toThrow('not base64');

    const { command_id } = await inBox('start_command', { command: 'echo ready; sleep 1000' });
    const { next_offset } = await eventually(async () => {
      const output = await inBox('command_output', { command_id, wait_seconds: 0.1 });
      expect(output).toMatchObject({ stdout: 'ready\n', running: true });
      return output;
    });
    expect(await inBox('kill_command', { command_id })).toEqual({ exit_code: 137 });
    expect(await inBox('command_output', { command_id, offset: next_offset })).toMatchObject({
      stdout: '',
      running: false,
    });
    expect((await inBox('list_commands')).commands).toMatchObject([{ command_id, exit_code: 137 }]);

    const stop = new AbortController();
    const cancelled = raw(
      'exec',
      { sandbox: 'box', command: 'sleep 1000', timeout_seconds: 1000 },
      { signal: stop.signal },
    );
    await eventually(async () => expect(await running('box')).toHaveLength(1));
    stop.abort();
    await expect(cancelled).rejects.toThrow();
    await eventually(async () => expect(await running('box')).toEqual([]));
  });

  it('keeps a model from other templates and atespaces', async () => {
    const { containers, volumes, snapshotConfig, sandboxConfig } = await torpor.api.control.getActorTemplate({
      actorTemplate: { atespace: 'playground', name: 'sandbox' },
    });
    const actorTemplate = {
      metadata: { atespace: 'playground', name: 'vault' },
      containers,
      volumes,
      snapshotConfig,
      sandboxConfig,
    };
    await torpor.api.control.createActorTemplate({ actorTemplate });
    const vault = await torpor.actors.create('box', { template: 'vault' });
    await torpor.actors.create('test/far', { template: 'playground/sandbox' });
    await vault.checkpoint();

    expect(await call('list_sandboxes')).toEqual({ sandboxes: [] });
    const fill = { command: 'true', command_id: 'a', path: 'a', content: '', checkpoint: '1', names: ['b'] };
    for (const { name, inputSchema } of tools.filter(({ inputSchema }) => inputSchema.properties.sandbox)) {
      const input = Object.fromEntries(inputSchema.required.map((key) => [key, fill[key]]));
      await expect(call(name, { ...input, sandbox: 'box' })).rejects.toThrow('There is no sandbox "box"');
      await expect(call(name, { ...input, sandbox: 'test/far' })).rejects.toThrow('lower-case letters');
    }
    await expect(call('create_sandbox', { name: 'box' })).rejects.toThrow('Choose another name');
    await expect(call('create_sandbox', { template: 'vault' })).rejects.toThrow('Invalid arguments');
    await expect(call('list_sandboxes', { atespace: 'test' })).rejects.toThrow('Invalid arguments');

    const actor = await torpor.api.control.getActor({ actor: vault.ref });
    await torpor.api.control.updateActor({
      actor: { metadata: actor.metadata, actorTemplate: { atespace: 'playground', name: 'sandbox' } },
    });
    await expect(inBox('rewind', { checkpoint: '1' })).rejects.toThrow('a template that you may not use');
    await expect(inBox('fork', { names: ['b'], checkpoint: '1' })).rejects.toThrow(
      'a template that you may not use',
    );
  });

  it('ends when its input does, and says nothing unasked', async () => {
    expect(await site.torpor.cli(...words().slice(1))).toEqual({ code: 0, stdout: '', stderr: '' });
  });
});
