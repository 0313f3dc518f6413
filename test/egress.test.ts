import { execFileSync } from 'node:child_process';
import { randomBytes, X509Certificate } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client as Postgres } from 'pg';
import { workerAddress } from '#messaging';
import { AgentService } from '#protocol';
import { connect } from '#sdk';
import {
  decodeStoredSnapshot,
  eventually,
  Installation,
  Outside,
  processesOf,
  ref,
  refusalOf,
  temporaryDirectory,
} from '#test-harness';
import { packageRoot } from '#toolchain';

const outside = new Outside();
const site = new Installation();
const { whileDown, withBus } = processesOf(site);

const http = (name = 'api', path = '/hello') => `http://${name}.outside.test:${outside.ports.http}${path}`;
const https = (name = 'api', path = '/hello') => `https://${name}.outside.test:${outside.ports.https}${path}`;
const rule = (kind: string, name: string, more: object = {}) => ({
  [kind]: {
    hostnames: [`${name}.outside.test`],
    ports: { numbers: [kind === 'http' ? outside.ports.http : outside.ports.https] },
    ...more,
  },
});

async function allow(name: string, ...rules: object[]) {
  const actor = ref(name);
  const stored = await site.api.control.getActorEgressPolicy({ actor }).catch(() => undefined);
  const egressPolicy = { metadata: stored?.metadata ?? ref('default'), rules };
  await site.api.control[stored ? 'updateActorEgressPolicy' : 'createActorEgressPolicy']({
    actor,
    egressPolicy,
  });
}

/** What a program prints in an actor, and why it failed if it did. */
const exec = (name: string, program: string, ...args: string[]) =>
  site.run(
    name,
    `new Promise((resolve) => require('child_process').execFile('${program}', ${JSON.stringify(args)}, { cwd: '/tmp' },
      (error, stdout) => resolve(stdout + (error?.message ?? ''))))`,
  );
const fetching = (url: string, options: object = {}) =>
  `fetch(${JSON.stringify(url)}, ${JSON.stringify(options)}).then(
    async (answer) => answer.status + ' ' + await answer.text(), (error) => error.cause.code)`;
const fetchIn = (name: string, url: string, options?: object) => site.run(name, fetching(url, options));
const untilHeld = (count: number) => eventually(() => expect(outside.held.size).toBe(count));
const suspend = (name: string) => site.api.control.suspendActor({ actor: ref(name) });

beforeAll(async () => {
  await outside.start();
  await site.start({ args: ['--workers', '1'], env: { ...outside.environment, TORPOR_LEASE_SECONDS: '60' } });
  const gitHttps = join(execFileSync('git', ['--exec-path']).toString().trim(), 'git-remote-https');
  const programs = ['node', 'npm', 'curl', 'python3', 'git', gitHttps];
  site.image = await site.pack(join(packageRoot(), 'test/programs/workbench'), programs);
  await site.readyTemplate('workbench');
});
afterAll(async () => {
  await site.stop();
  outside.stop();
});
afterEach(() => site.deleteActors());

it('lets nothing out without a rule, not even a lookup, and says why', async () => {
  await site.createActor('a');
  for (const url of ['http://api.outside.test/', 'https://api.outside.test/'])
    expect(await fetchIn('a', url)).toMatch(
      /^403 Torpor: Cannot reach api.outside.test .* has no egress rules/,
    );
  expect(await fetchIn('a', http())).toBe('ECONNREFUSED');
  expect(await fetchIn('a', `http://${outside.address}:${outside.ports.http}/hello`)).toBe('ECONNREFUSED');
  expect([outside.lookups, outside.requests]).toEqual([[], []]);
});

it('serves curl, Python, git, npm and fetch as they are, with no proxy variable', async () => {
  await site.createActor('a');
  await allow('a', rule('http', '*'), rule('https', '*'));
  for (const url of [http(), https()]) {
    expect(await fetchIn('a', url)).toBe('200 hello');
    expect(await exec('a', 'curl', '-sS', url)).toBe('hello');
    const script = `import urllib.request as r; print(r.urlopen("${url}").read().decode())`;
    expect(await exec('a', 'python3', '-c', script)).toBe('hello\n');
  }
  expect(await exec('a', 'git', 'clone', https('git', '/repo'))).toBe('');
  expect(await site.run('a', `fs.readFileSync('/tmp/repo/README', 'utf8')`)).toBe('cloned');
  expect(await exec('a', 'npm', 'install', 'greeting', '--registry', https('npm', '/'))).toContain(
    'added 1 package',
  );
  expect(await site.run('a', `require('/tmp/node_modules/greeting')`)).toBe('installed');
  expect(await site.run('a', 'Object.keys(process.env).join()')).not.toMatch(/proxy/i);
});

it('passes large bodies, gRPC and WebSockets', async () => {
  await site.createActor('a');
  await allow('a', rule('http', 'api'), rule('https', 'api'));
  const sendsBack = `{ const body = require('crypto').randomBytes(8 << 20);
    const answer = await fetch('${https('api', '/echo')}', { method: 'POST', body });
    return body.equals(Buffer.from(await answer.arrayBuffer())); }`;
  expect(await site.run('a', sendsBack)).toBe(true);
  const grpc = `new Promise((resolve) => { let body = '', status;
    require('http2').connect('${https('api', '')}')
      .request({ ':method': 'POST', ':path': '/test.Echo/Echo', 'content-type': 'application/grpc' })
      .on('data', (bytes) => body += bytes).on('trailers', (fields) => status = fields['grpc-status'])
      .on('close', () => resolve({ body, status })).end('ping'); })`;
  expect(await site.run('a', grpc)).toEqual({ body: 'ping', status: '0' });
  const websocket = `new Promise((resolve) => require('http')
    .get('${http()}', { headers: { connection: 'Upgrade', upgrade: 'websocket' } })
    .on('upgrade', (_, socket) => socket.on('data', (bytes) => resolve(String(bytes))).write('ping')))`;
  expect(await site.run('a', websocket)).toBe('ping');
});

it('lets the most specific rule decide, and judges each request by its host and the port dialled', async () => {
  await site.createActor('a');
  await allow('a', rule('https', '*'), rule('tlsPassthrough', 'pinned'), rule('http', 'plain'));
  const issuerAt = (name: string) =>
    site.run(
      'a',
      `new Promise((resolve, reject) => { const host = '${name}.outside.test';
        const socket = require('tls').connect({ host, servername: host, port: ${outside.ports.https} },
          () => { resolve(socket.getPeerX509Certificate().issuer); socket.end(); }).on('error', reject); })`,
    );
  expect(await issuerAt('api')).toBe('CN=Torpor egress CA');
  expect(await issuerAt('pinned')).toBe(
    new X509Certificate(readFileSync(outside.authority.certFile)).subject,
  );
  expect(await fetchIn('a', https('pinned'))).toBe('200 hello');

  const curl = (url: string, host: string) => exec('a', 'curl', '-sS', '-H', `Host: ${host}`, url);
  outside.lookups.length = 0;
  expect(await curl(http('plain'), 'plain.outside.test:1')).toBe('hello');
  expect(await curl(http('plain'), 'other.outside.test')).toContain('Cannot reach other.outside.test');
  expect(await curl(http('plain'), outside.address)).toContain('DNS names alone');
  expect(await curl(https(), 'pinned.outside.test')).toContain('allows tls_passthrough, not https');
  expect(await fetchIn('a', https('two.labels'))).toMatch(/^403 .* No egress rule allows it/);
  expect(await fetchIn('a', https().replace('https', 'http'))).toMatch(/^403 .* allows https, not http/);
  expect(outside.lookups).toEqual(['plain.outside.test']);
});

it('does not go on with a server whose certificate is not for the name', async () => {
  await site.createActor('a');
  await allow('a', rule('https', 'not.covered'));
  expect(await fetchIn('a', https('not.covered'))).toMatch(/^502 .*ERR_TLS_CERT_ALTNAME_INVALID/);
});

it('serves a rule for all ports, and a program that binds a port of its rules', async () => {
  await site.createActor('a');
  await outside.listenForHttp(8080);
  await allow('a', rule('http', 'api', { ports: { all: {} } }));
  const url = 'http://api.outside.test:8080/hello';
  expect(await fetchIn('a', url)).toBe('200 hello');
  const serve = `new Promise((resolve, reject) => require('http').createServer((_, response) => response.end('own'))
    .on('error', reject).listen(8080, () => resolve('listening')))`;
  expect(await site.run('a', serve)).toBe('listening');
  await suspend('a');
  expect(await exec('a', 'curl', '-sS', url, 'http://localhost:8080')).toBe('helloown');
});

it('leaves its port to a program that looks up a name before it binds without SO_REUSEADDR', async () => {
  const script = `import http.server, socket, socketserver
socket.gethostbyname('api.outside.test')
socketserver.TCPServer(('', 80), http.server.SimpleHTTPRequestHandler).serve_forever()`;
  const container = { command: ['python3', '-c', script], wakeupProbe: { httpGet: { path: '/', port: 80 } } };
  expect((await site.readyTemplate('plain', {}, container)).errorMessage).toBe('');
});

it('ends the open connections that a new policy does not allow, and no others', async () => {
  await site.createActor('a');
  const kept = rule('https', 'kept');
  await allow('a', kept, rule('http', 'api'), rule('https', 'api'), rule('tlsPassthrough', 'pinned'));
  const hold = (url: string) => exec('a', 'curl', '-sS', url);
  const staying = hold(https('kept', '/hold'));
  const leaving = [http('api', '/hold'), https('api', '/hold'), https('pinned', '/hold')].map(hold);
  await untilHeld(4);
  await allow('a', kept);
  for (const printed of await Promise.all(leaving)) expect(printed).toMatch(/curl: \(\d+\)/);
  await untilHeld(1);
  for (const response of outside.held) response.end(' to the end');
  expect(await staying).toBe('held to the end');
  expect(await fetchIn('a', https())).toMatch(/^403/);
});

it('keeps an actor awake while it waits for an answer', async () => {
  await site.createActor('a');
  await allow('a', rule('https', 'api'));
  await site.run('a', `void (globalThis.answer = ${fetching(https('api', '/hold'))})`);
  await untilHeld(1);
  await site.createActor('idle');
  await site.count('idle');
  for (const [name, suspendAfter] of [
    ['a', '300ms'],
    ['idle', '1500ms'],
  ])
    await site.api.settings.applyActorSettings({ settings: { metadata: ref(name), idle: { suspendAfter } } });
  await site.untilState('idle', 'SUSPENDED');
  expect(await site.stateOf('a')).toBe('RUNNING');
  for (const response of outside.held) response.end();
  await site.untilState('a', 'SUSPENDED');
  expect(await site.run('a', 'answer')).toBe('200 held');
});

it("gives a template's rules to its golden build, and to its actors until they have their own", async () => {
  const start = `${fetching(https())}.then((answer) => { globalThis.atStart = answer; require('./server.js'); })`;
  await site.createTemplate('online', {}, { command: ['node', '-e', start] });
  const apply = (...rules: object[]) =>
    site.api.settings.applyTemplateSettings({ settings: { metadata: ref('online'), egress: { rules } } });
  await apply(rule('https', 'api'));
  await site.untilGolden('online');
  outside.requests.length = 0;
  await site.createActor('a', 'online');
  expect(await site.run('a', 'atStart')).toBe('200 hello');
  expect(outside.requests).toEqual([]);
  expect(await fetchIn('a', https())).toBe('200 hello');

  await apply(rule('https', 'other'));
  expect(await fetchIn('a', https('other'))).toBe('200 hello');
  expect(await fetchIn('a', https())).toMatch(/^403/);
  await allow('a');
  await eventually(async () => expect(await fetchIn('a', https('other'))).not.toMatch(/^200/));
  expect((await refusalOf(apply(rule('https', 'api'), rule('tlsPassthrough', 'api')))).message).toContain(
    'settings.egress.rules[1].tls_passthrough.hostnames[0]: conflicts with rules[0]',
  );
});

describe('an injected credential', () => {
  const newKey = () => randomBytes(18).toString('hex');
  const injecting = (name: string, secret: string, kind = 'https') =>
    rule(kind, name, {
      effects: {
        replaceHeaders: [
          { header: 'Authorization', prefix: 'Bearer ', credentialUri: `ate-secret://torpor/${secret}/key` },
        ],
      },
    });
  const store = (atespace: string, name: string, key: string) =>
    site.api.secrets.createSecret({
      secret: { metadata: { atespace, name }, stringData: { key: `${key}\n` } },
    });
  /** The header as the server gets it. */
  async function sentTo(url: string, authorization = 'placeholder') {
    expect(await fetchIn('a', url, { headers: { authorization } })).toBe('200 hello');
    return outside.requests.at(-1)?.headers.authorization;
  }
  const filesIn = (directory: string) =>
    readdirSync(directory, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => readFileSync(join(parentPath, name)));

  it('reaches the server, and is in no snapshot, log, table or output', async () => {
    const [key, placeholder] = [newKey(), newKey()];
    await store('test', 'injected-key', key);
    const { metadata } = await site.createActor('a');
    await allow('a', injecting('api', 'injected-key'), injecting('api', 'injected-key', 'http'));
    expect(await sentTo(https(), placeholder)).toBe(`Bearer ${key}`);
    expect(await sentTo(http())).toBe('placeholder');
    expect(await exec('a', 'curl', '-sS', '-X', 'TRACE', https())).toContain('TRACE is not sent');
    await site.run('a', `void (globalThis.kept = '${placeholder}')`);
    await suspend('a');

    const { data } = site.torpor;
    const postgres = new Postgres(site.torpor.connection().postgres);
    await postgres.connect();
    const { rows } = await postgres
      .query("set xmlbinary to hex; select database_to_xml(true, false, '') as dump")
      .then((results) => results[1])
      .finally(() => postgres.end());
    const printed = await Promise.all(
      ['secret test/injected-key', 'egress-policy test/a'].map((what) =>
        site.torpor.cli('get', ...what.split(' '), '-o', 'json'),
      ),
    );
    // Each with something that it must hold, to show that the search reaches it.
    const places: [string, (Buffer | string)[], string][] = [
      ['snapshot', filesIn(await decodeStoredSnapshot(site.torpor, ref('a'))), placeholder],
      ['log', filesIn(join(data, 'nats')), 'ate-secret://torpor/injected-key'],
      ['audit', filesIn(join(data, 'nats')), '"action":"inject"'],
      ['Postgres', [rows[0].dump], `${metadata?.uid}`],
      ['output', [...filesIn(join(data, 'logs')), site.torpor.output()], 'TRACE is not sent'],
      ['CLI', [JSON.stringify(printed)], 'ate-secret://torpor/injected-key'],
    ];
    const spellings = (text: string) => [
      text,
      Buffer.from(text, 'utf16le'),
      Buffer.from(text).toString('hex').toUpperCase(),
      ...[0, 1, 2].map((from) => Buffer.from(text.slice(from, from + 30)).toString('base64')),
    ];
    for (const [place, contents, marker] of places) {
      const holds = (text: string) =>
        contents.some((content) => spellings(text).some((each) => Buffer.from(content).includes(each)));
      expect({ place, marker: holds(marker), key: holds(key) }).toEqual({ place, marker: true, key: false });
    }
  });

  it('fails the request if it cannot be had, and sends nothing', async () => {
    await store('test', 'two-lines', 'a\r\nHost: b');
    await site.createActor('a');
    await allow('a', injecting('api', 'missing'), injecting('other', 'two-lines'));
    outside.requests.length = 0;
    expect(await fetchIn('a', https())).toMatch(/^403 .*Cannot set the header Authorization.*test\/missing/);
    expect(await fetchIn('a', https('other'))).toMatch(/^403 .*must be one line/);
    expect(outside.requests).toEqual([]);
  });

  it("of another atespace's template is used and rotated, and cannot be sent elsewhere", async () => {
    const [first, second, own] = [newKey(), newKey(), newKey()];
    const template = { atespace: 'platform', name: 'agent' };
    await site.api.control.createAtespace({ atespace: { metadata: { name: 'platform' } } });
    await store('platform', 'llm', first);
    await site.createTemplate('agent', { metadata: template });
    await site.api.settings.applyTemplateSettings({
      settings: { metadata: template, egress: { rules: [injecting('api', 'llm')] } },
    });
    await site.api.control.createActor({ actor: { metadata: ref('a'), actorTemplate: template } });
    expect(await sentTo(https())).toBe(`Bearer ${first}`);
    await store('platform', 'llm', second);
    await eventually(async () => expect(await sentTo(https())).toBe(`Bearer ${second}`));

    await allow('a', rule('https', '*'), injecting('mine', 'llm'));
    expect(await sentTo(https('other'))).toBe('placeholder');
    expect(await fetchIn('a', https('mine'))).toMatch(/^403 .*test\/llm/);
    await store('test', 'llm', own);
    await eventually(async () => expect(await sentTo(https('mine'))).toBe(`Bearer ${own}`));
    expect(await sentTo(https())).toBe(`Bearer ${second}`);
    await exec('a', 'curl', '-sS', '-H', 'Host: other.outside.test', https());
    expect(outside.requests.at(-1)?.headers).toMatchObject({
      host: `other.outside.test:${outside.ports.https}`,
    });
    expect(outside.requests.at(-1)?.headers).not.toHaveProperty('authorization');

    await site.api.control.deleteActorTemplate({ actorTemplate: template });
    await eventually(async () =>
      expect(await fetchIn('a', https())).toMatch(/^403 .*lent its secret is deleted/),
    );
  });

  it('is named only by those who may use secrets', async () => {
    const { access } = site.api;
    const rules = ['egress-policy', 'template'].map((resource) => ({
      resource,
      verbs: ['create', 'update'],
    }));
    await access.createPolicy({ policy: { metadata: { name: 'rules-only' }, rules } });
    await access.createUser({ user: { metadata: { name: 'editor' }, policies: [{ policy: 'rules-only' }] } });
    const { secret: token } = await access.createToken({ user: 'editor' });
    const { control, settings, close } = connect({ endpoint: site.torpor.connection().grpc, token });
    await site.createActor('a');
    const [actor, egress] = [ref('a'), { rules: [injecting('api', 'llm')] }];
    const { metadata } = await control.createActorEgressPolicy({
      actor,
      egressPolicy: { metadata: ref('default') },
    });
    const refusals = await Promise.all(
      [
        control.createActorEgressPolicy({ actor, egressPolicy: { metadata, ...egress } }),
        control.updateActorEgressPolicy({ actor, egressPolicy: { metadata, ...egress } }),
        settings.applyTemplateSettings({ settings: { metadata: ref('workbench'), egress } }),
      ].map(refusalOf),
    ).finally(close);
    for (const { message } of refusals) expect(message).toContain('lacks "use" on secret');
  });
});

it("takes a template's rules only from those who may write policies", async () => {
  const { access } = site.api;
  const rules = [{ resource: 'template', verbs: ['update'] }];
  await access.createPolicy({ policy: { metadata: { name: 'templates' }, rules } });
  await access.createUser({ user: { metadata: { name: 'held' }, policies: [{ policy: 'templates' }] } });
  const { secret: token } = await access.createToken({ user: 'held' });
  const { settings, close } = connect({ endpoint: site.torpor.connection().grpc, token });
  const given = { metadata: ref('workbench'), egress: { rules: [rule('https', '*')] } };
  const { message } = await refusalOf(settings.applyTemplateSettings({ settings: given })).finally(close);
  expect(message).toContain('lacks "update" on egress-policy');
});

it('updates a policy from a file of rules alone, and not from a stale one', async () => {
  await site.createActor('a');
  await allow('a', rule('http', 'old'));
  const stale = await site.api.control.getActorEgressPolicy({ actor: ref('a') });
  const file = join(temporaryDirectory(), 'policy.yaml');
  const update = (policy: object) => {
    writeFileSync(file, JSON.stringify({ ...policy, rules: [rule('http', 'api')] }));
    return site.torpor.cli('update', 'egress-policy', 'test/a', '-f', file);
  };
  expect(await update({})).toMatchObject({ code: 0 });
  expect(await fetchIn('a', http())).toBe('200 hello');
  const refused = await update({ metadata: { uid: stale.metadata?.uid, version: '1' } });
  expect(refused.stderr).toMatch(/version/);
});

it('goes on after a restore, a checkpoint, and a restart of the worker', async () => {
  for (const name of ['running', 'frozen']) {
    await site.createActor(name);
    await allow(name, rule('https', 'api'));
  }
  expect(await fetchIn('running', https())).toBe('200 hello');
  await suspend('running');
  expect(await fetchIn('running', https())).toBe('200 hello');
  const settings = (name: string, more: object) =>
    site.api.settings.applyActorSettings({ settings: { metadata: ref(name), ...more } });
  await settings('running', { checkpointEvery: '500ms' });
  await eventually(async () => expect((await site.eventsOf('running')).join()).toMatch(/Checkpointed/));
  await settings('running', {});
  await eventually(async () => expect(await fetchIn('running', https())).toBe('200 hello'));

  await settings('frozen', { idle: { freezeAfter: '300ms' } });
  await site.count('frozen');
  await eventually(async () => {
    const { sandboxes } = await withBus((bus) =>
      bus.call(AgentService.method.inspect, {}, { to: workerAddress('worker-0') }),
    );
    expect(sandboxes.find(({ actor }) => actor?.name === 'frozen')).toMatchObject({ frozen: true });
  });
  await whileDown('worker-0', 'SIGKILL', async () => {});
  await eventually(() => site.run('running', '1'));
  for (const name of ['running', 'frozen']) expect(await exec(name, 'curl', '-sS', https())).toBe('hello');
  expect(await site.count('frozen')).toMatchObject({ memory: 2 });
});
