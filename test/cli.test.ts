import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { connect, listActors } from '#sdk';
import { eventually, spawnCli, startTorpor, type Torpor, temporaryDirectory } from '#test-harness';

const root = join(__dirname, '..');
const folder = temporaryDirectory();
let torpor: Torpor;
let image: string;

/** Runs a command that must succeed, and returns what it printed. */
async function ok(line, ...more) {
  const { code, stdout, stderr } = await torpor.cli(...line.split(' '), ...more);
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return stdout;
}

/** Runs a command that must fail with one line and no result, and returns that line. */
async function failure(line, ...more) {
  const result = await torpor.cli(...line.split(' '), ...more);
  expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(/^error: .+\n$/) });
  return result.stderr;
}

const json = async (line, ...more) => JSON.parse(await ok(line, ...more, '-o', 'json'));

function file(content) {
  const path = join(temporaryDirectory(), 'manifest.yaml');
  writeFileSync(path, content);
  return path;
}

/** Runs a bash script with `torpor` on its PATH. */
function shell(script) {
  const env = { PATH: `${folder}:${process.env.PATH}`, TORPOR_DATA: torpor.data };
  const { status, stdout, stderr } = spawnSync('bash', ['--norc', '-o', 'pipefail', '-c', script], {
    env,
    encoding: 'utf8',
  });
  return { status, stdout, stderr };
}

const template = (name) => `
metadata: {atespace: shop, name: ${name}}
containers:
- name: app
  image: ${image}
  command: [node, server.js]
  env: [{name: VERSION, value: 1.10}, {name: ANSWER, value: no}, {name: LINES, value: " a\\n\\e b\\n"}]
  wakeupProbe: {httpGet: {path: /healthz, port: 80}}
  volumeMounts: [{name: data, mountPath: /data}]
volumes: [{name: data, durableDir: {}}]
snapshotConfig: {storageLocation: "torpor://default"}
sandboxConfig: {sandboxClass: SANDBOX_CLASS_GVISOR, configName: gvisor-default}
`;

const shop = () => `
kind: ActorSettings
metadata: {atespace: shop, name: alice}
public: true
---
kind: Actor
metadata: {atespace: shop, name: alice}
actorTemplate: {atespace: shop, name: basket}
---
kind: TemplateSettings
metadata: {atespace: shop, name: basket}
idle: {suspendAfter: 10m}
---
kind: ActorTemplate${template('basket')}
---
kind: Atespace
metadata: {name: shop}
`;

const outcomes = (outcome) =>
  [
    'atespace shop',
    'actor-template shop/basket',
    'template-settings shop/basket',
    'actor shop/alice',
    'actor-settings shop/alice',
  ]
    .map((label) => `${label} ${outcome}\n`)
    .join('');

let firstApply: string;

beforeAll(async () => {
  writeFileSync(
    join(folder, 'torpor'),
    `#!/bin/sh\nexec '${process.execPath}' '${root}/dist/apps/cli/src/main.js' "$@"\n`,
  );
  chmodSync(join(folder, 'torpor'), 0o755);
  torpor = await startTorpor({ args: ['--no-demo', '--workers', '1'] });
  image = (await ok('image pack', join(root, 'examples/counter'), '--with', 'node')).trimEnd();
  firstApply = await ok('apply -f', file(shop()));
});

afterAll(() => torpor?.stop());

describe('image pack', () => {
  it('prints the pinned reference alone, and sends nothing that the server has', async () => {
    expect(image).toMatch(/^\S+@sha256:[0-9a-f]{64}$/);
    const small = temporaryDirectory();
    writeFileSync(join(small, 'a.txt'), 'a');
    const first = await torpor.cli('image', 'pack', small, '--endpoint', torpor.connection().http);
    expect(first).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Uploaded /) });
    expect(await torpor.cli('image', 'pack', small)).toEqual({
      ...first,
      stderr: 'The server has this image already.\n',
    });
  });
});

describe('apply', () => {
  it('creates in dependency order, and changes nothing on a repeat', async () => {
    expect(firstApply).toBe(outcomes('created'));
    expect(await ok('apply -f', file(shop()))).toBe(outcomes('unchanged'));
  });

  it('sends nothing when a later document is invalid or changes a template', async () => {
    const early = 'kind: Atespace\nmetadata: {name: early}\n---';
    expect(await failure('apply -f', file(early + shop().replace('command', 'comand')))).toMatch(
      /manifest.yaml:21: "comand" is not a key of Container. Did you mean "command"\?/,
    );
    expect(await failure('apply -f', file(early + shop().replace('1.10', '1.1')))).toMatch(
      /actor-template shop\/basket exists and differs in containers, which cannot be changed/,
    );
    expect(await failure('get atespace early')).toContain('early');
  });

  it.each(['templates -A -o yaml', 'actors -a shop -o json', 'template-settings shop/basket -o yaml'])(
    'takes the output of get %s',
    (what) => {
      expect(shell(`torpor get ${what} | torpor apply -f -`)).toEqual({
        status: 0,
        stdout: expect.stringMatching(/^(\S+ \S+ unchanged\n)+$/),
        stderr: '',
      });
    },
  );

  it('prints YAML in which text stays text for older readers too', async () => {
    const { containers } = parse(await ok('get template shop/basket -o yaml'), { version: '1.1' });
    expect(containers[0].env.map(({ value }) => value)).toEqual(['1.10', 'no', ' a\n\x1b b\n']);
  });
});

it('takes an actor through its life', async () => {
  await ok('create template -f', file(template('basket-v2')));
  expect(await ok('create actor bob -a shop --template basket')).toBe('actor shop/bob created\n');
  expect((await json('resume actor shop/bob')).status.state).toBe('ACTOR_STATE_RUNNING');
  expect(await ok('get actor shop/bob')).toMatch(
    /^ATESPACE +NAME +STATE +TEMPLATE +WORKER +AGE\nshop +bob +RUNNING +shop\/basket +\S+ +\d+s\n$/,
  );
  expect(await ok('top workers -a shop')).toMatch(/^NAME +ACTORS +CPU +MEMORY +AGE\n\S+ +1\/8 /);
  expect(await failure('delete actor shop/bob')).toContain('shop/bob');

  expect(await ok('pause actor shop/bob')).toBe('actor shop/bob is paused\n');
  expect((await json('revert actor shop/bob')).status.state).toBe('ACTOR_STATE_SUSPENDED');
  expect(await ok('suspend actor shop/bob')).toBe('actor shop/bob is suspended\n');
  expect(await json('update actor shop/bob --template basket-v2 --selector tier=gpu')).toMatchObject({
    actorTemplate: { atespace: 'shop', name: 'basket-v2' },
    workerSelector: { matchLabels: { tier: 'gpu' } },
  });
  expect(await json('update actor shop/bob --selector', '')).not.toHaveProperty('workerSelector');

  const settings = (port) => file(`kind: ActorSettings\nmetadata: {name: bob}\nport: ${port}`);
  await ok('apply -a shop -f', settings(81));
  expect(await ok('apply -a shop -f', settings(82))).toBe('actor-settings shop/bob updated\n');
  expect((await json('delete actor-settings shop/bob')).port).toBe(82);

  await ok('delete actor shop/bob --any-state');
  expect(await ok('delete template basket-v2 -a shop')).toBe('actor-template shop/basket-v2 deleted\n');
});

it('tells why the golden snapshot that it waits for cannot be built', async () => {
  const manifest = file(`${template('choosy')}workerSelector: {matchLabels: {tier: nonesuch}}`);
  const waiting = spawnCli(['create', 'template', '-f', manifest, '--wait'], { TORPOR_DATA: torpor.data });
  await eventually(() => expect(waiting.printed.stderr).toMatch(/shop\/choosy: pending.*its selectors/));
  await ok('delete template shop/choosy');
  expect((await waiting.ended).code).toBe(1);
});

it('asks for an atespace, and never guesses one', async () => {
  expect(await failure('get actors')).toContain('-a ATESPACE, or -A');
  expect(await failure('suspend actor alice')).toContain('write ATESPACE/alice');
  expect(await failure('get actor shop/alice -a other')).toContain('different atespaces');
});

it('reaches the server over HTTP, and with the token that it is given', async () => {
  const { http, token } = torpor.connection();
  expect(await ok('get atespaces --endpoint', http, '--token-file', file(`${token}\r\n`))).toMatch(/^shop /m);
  expect(await failure('get atespaces --token-file', file('wrong'))).toMatch(/token/i);
  expect(await failure('get atespaces --token-file', file(''))).toContain('There is no token');
  expect(await failure('get atespaces --endpoint', new URL(http).host)).toContain('its gRPC port');
});

it('says how to start a server when none runs', async () => {
  expect(await spawnCli(['get', 'atespaces'], { TORPOR_DATA: temporaryDirectory() }).ended).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^error: No Torpor is running .*"torpor up".*\n$/),
  });
});

it('is quiet when the reader of its output has gone', () => {
  expect(shell('torpor get actors -A | true')).toEqual({ status: 0, stdout: '', stderr: '' });
});

it('completes commands, options and names in bash', () => {
  const complete = (...words) =>
    shell(
      `eval "$(torpor completion bash)"; COMP_WORDS=(torpor ${words.map((word) => `'${word}'`).join(' ')});` +
        `COMP_CWORD=${words.length}; _torpor; echo "\${COMPREPLY[@]}"`,
    ).stdout;
  expect(complete('su')).toBe('suspend\n');
  expect(complete('delete', 'actor', '--an')).toBe('--any-state\n');
  expect(complete('-o', '')).toBe('table json yaml\n');
  expect(complete('resume', 'actor', 'shop/a')).toBe('shop/alice\n');
});

it('loads neither the protocol nor Nest before a command needs them', () => {
  const spy = join(folder, 'list-modules.js');
  writeFileSync(spy, "process.on('exit', () => console.log(Object.keys(require.cache).join()));");
  const loadedBy = (entry, ...args) =>
    execFileSync(process.execPath, ['--require', spy, join(root, 'dist', entry), ...args]).toString();
  expect(loadedBy('libs/sdk/src/index.js')).toMatch(/@bufbuild/);
  expect(loadedBy('libs/sdk/src/index.js')).not.toMatch(/@nestjs/);
  expect(loadedBy('apps/cli/src/main.js', 'completion', 'bash')).not.toMatch(/@bufbuild|@nestjs/);
});

it.each(['grpc', 'http'])('gives the SDK pages and reasons over %s', async (protocol) => {
  const atespace = `paged-${protocol}`;
  const client = connect({ endpoint: torpor.connection()[protocol], token: torpor.connection().token });
  try {
    await client.control.createAtespace({ atespace: { metadata: { name: atespace } } });
    const actorTemplate = { atespace: 'shop', name: 'basket' };
    for (const name of ['c', 'a', 'b']) {
      await client.control.createActor({ actor: { metadata: { atespace, name }, actorTemplate } });
    }
    const names = [];
    for await (const { metadata } of listActors(client, { atespace, pageSize: 2 })) names.push(metadata.name);
    expect(names).toEqual(['a', 'b', 'c']);
    await expect(client.control.getActor({ actor: { name: 'a' } })).rejects.toMatchObject({
      name: 'TorporError',
      code: 'INVALID_ARGUMENT',
      reason: 'INVALID_REQUEST',
      message: 'actor.atespace: value is required',
    });
  } finally {
    client.close();
  }
});

// Last, because a drained worker takes no actor again.
it('labels, filters, drains and deletes a worker', async () => {
  const [{ metadata }] = (await json('get workers')).workers;
  await ok(`update worker ${metadata.name} --label tier=gpu --label zone=a`);
  expect(await ok('get workers -l tier=gpu,zone')).toMatch(/tier=gpu,.*zone=a/);
  expect(await json('get workers -l tier!=gpu')).toEqual({ workers: [] });
  expect((await json(`drain worker ${metadata.name} --wait`)).status.state).toBe('WORKER_STATE_DRAINING');
  expect(await ok(`delete worker ${metadata.name}`)).toBe(`worker ${metadata.name} deleted\n`);
});
