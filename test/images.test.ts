import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { packImage } from '#images';
import {
  describeUnless,
  describeWithPrograms,
  eventually,
  Installation,
  Layout,
  placeRegistry,
  ref,
  refusalOf,
  skopeo,
  temporaryDirectory,
} from '#test-harness';

const site = new Installation();
const platform = { os: 'linux', architecture: process.arch === 'x64' ? 'amd64' : process.arch };
let registry: Awaited<ReturnType<typeof placeRegistry>>;
/** The same server, but without the operator's leave to use plain HTTP. */
let overTls: string;

beforeAll(async () => {
  registry = await placeRegistry();
  overTls = `${registry.host}/tls`;
  const env = { TORPOR_REGISTRIES: `${overTls},http://${registry.host}/team` };
  await site.start({ args: ['--workers', '2'], env });
});

afterEach(() => site.deleteActors());

afterAll(async () => {
  await site.stop();
  registry?.release();
});

async function ok(...args: string[]) {
  const result = await site.torpor.cli(...args);
  expect(result).toMatchObject({ code: 0 });
  return result;
}

async function failure(...args: string[]) {
  const { code, stdout, stderr } = await site.torpor.cli(...args);
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  return stderr;
}

function folder(files: Record<string, string>, name = 'app') {
  const directory = join(temporaryDirectory(), name);
  for (const [path, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(directory, path)), { recursive: true });
    fs.writeFileSync(join(directory, path), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }
  return directory;
}

function tar(entries: { name: string; text?: string | Buffer; type?: 'symlink'; linkname?: string }[]) {
  const archive = pack();
  for (const { text = '', ...header } of entries) archive.entry({ ...header, mtime: new Date(0) }, text);
  archive.finalize();
  return buffer(archive);
}

const digestOf = (bytes: Buffer) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
const isStored = (pinned: string) =>
  fs.existsSync(join(site.torpor.data, 'store/blobs/sha256', pinned.slice(-64)));
const listed = async () => (await site.api.images.listImages({})).images.map(({ reference }) => reference);

function addImage(layout: Layout, layers: Buffer[], config = {}) {
  const rootfs = { type: 'layers', diff_ids: layers.map(digestOf) };
  return layout.document('manifest', {
    config: layout.blob('config.v1+json', { ...platform, config, rootfs }),
    layers: layers.map((layer) => layout.blob('layer.v1.tar+gzip', gzipSync(layer, { level: 1 }))),
  });
}

/** Far smaller than Node. It tells how it was started. */
const server = `#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
  struct sockaddr_in address = {AF_INET, htons(8080)};
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (void *)&address, sizeof address) || listen(listener, 8)) return 1;
  for (char text[4096];;) {
    int peer = accept(listener, 0, 0);
    read(peer, text, sizeof text);
    dprintf(peer, "HTTP/1.0 200 OK\\r\\n\\r\\n%s %s %d:%d %s %s", words[count - 1], getenv("WORD"), getuid(), getgid(), getcwd(text, 99), getenv("HOME"));
    close(peer);
  }
}`;
let programLayer: Buffer;

beforeAll(async () => {
  const program = join(temporaryDirectory(), 'serve');
  execFileSync('gcc', ['-static', '-x', 'c', '-o', program, '-'], { input: server });
  const archive = pack();
  archive.entry({ name: 'bin/serve', mode: 0o755 }, fs.readFileSync(program));
  archive.entry({ name: 'etc/passwd' }, 'web:x:1000:2000::/home/web:\n');
  archive.entry({ name: 'srv', type: 'directory' });
  archive.finalize();
  programLayer = await buffer(archive);
});

const serving = (word: string) => ({
  Entrypoint: ['serve'],
  Cmd: ['default'],
  Env: [`WORD=${word}`],
  User: 'web',
  WorkingDir: '/srv',
});

const manifestFile = (name: string, image: string, more = '') =>
  join(
    folder({
      'template.yaml': `kind: ActorTemplate
metadata: {atespace: test, name: ${name}}
containers:
- {name: app, image: "${image}", wakeupProbe: {httpGet: {port: 8080}}, ${more}}
snapshotConfig: {storageLocation: "torpor://default"}
sandboxConfig: {sandboxClass: SANDBOX_CLASS_GVISOR, configName: gvisor-default}
---
kind: TemplateSettings
metadata: {atespace: test, name: ${name}}
port: 8080
start: boot`,
    }),
    'template.yaml',
  );

describe('image import', () => {
  it("runs an image by its own entrypoint, env, user and directory, and keeps its layers' files inside it", async () => {
    const outside = temporaryDirectory();
    const stray = await tar([
      { name: 'out', type: 'symlink', linkname: outside },
      { name: 'out/a' },
      { name: `../../../../../../../..${outside}/b` },
    ]);
    const layout = new Layout();
    const image = addImage(layout, [programLayer, stray], serving('hello'));
    const { stdout } = await ok('image', 'import', layout.publish(image), '--name', 'greeter:1');
    expect(stdout).toBe(`greeter:1@${image.digest}\n`);

    await ok('apply', '-f', manifestFile('greeter', 'greeter:1'));
    await ok(
      'apply',
      '-f',
      manifestFile('overridden', 'greeter:1', 'args: [own], env: [{name: WORD, value: bye}]'),
    );
    await site.createActor('plain', 'greeter');
    await site.createActor('overridden', 'overridden');
    expect((await site.call('plain')).body).toBe('default hello 1000:2000 /srv /home/web');
    expect((await site.call('overridden')).body).toBe('own bye 1000:2000 /srv /home/web');
    expect(fs.readdirSync(outside)).toEqual([]);
  });

  it('reads the archive of Docker 25, whose index names platforms that it leaves out', async () => {
    const layout = new Layout();
    const absent = { digest: `sha256:${'0'.repeat(64)}`, platform: { os: 'linux', architecture: 's390x' } };
    const index = layout.document('index', {
      manifests: [absent, { ...addImage(layout, [await tar([{ name: 'new' }])]), platform }],
    });
    const manifests = [{ ...index, annotations: { 'io.containerd.image.name': 'docker.io/library/new:2' } }];
    fs.writeFileSync(join(layout.directory, 'index.json'), JSON.stringify({ schemaVersion: 2, manifests }));
    const archive = join(temporaryDirectory(), 'saved.tgz');
    execFileSync('tar', ['-czf', archive, '-C', layout.directory, '.']);
    const reference = `docker.io/library/new:2@${index.digest}`;
    expect((await ok('image', 'import', archive)).stdout).toBe(`${reference}\n`);
    expect(await site.api.images.resolveImage({ name: 'new:2' })).toMatchObject({ reference });
  });

  it('reads the archive of an older Docker, with two images that share a layer', async () => {
    const config = (word: string) => JSON.stringify({ ...platform, config: serving(word) });
    const manifest = [
      { Config: 'a.json', RepoTags: ['old:a'], Layers: ['a/layer.tar'] },
      { Config: 'b.json', RepoTags: null, Layers: ['b/layer.tar'] },
    ];
    const archive = join(temporaryDirectory(), 'Saved Images.tar');
    const entries = await tar([
      { name: 'b/layer.tar', type: 'symlink', linkname: '../a/layer.tar' },
      { name: 'a/layer.tar', text: programLayer },
      { name: 'a.json', text: config('a') },
      { name: 'b.json', text: config('b') },
      { name: 'manifest.json', text: JSON.stringify(manifest) },
    ]);
    fs.writeFileSync(archive, entries);
    expect((await ok('image', 'import', archive)).stdout).toMatch(
      /^old:a@sha256:\w{64}\ntorpor.local\/saved-images@sha256:\w{64}\n$/,
    );

    fs.truncateSync(archive, 100_000);
    expect(await failure('image', 'import', archive)).toMatch(/not a whole tar file/);
  });

  it('lists no image that is not whole, and takes no blob outside an upload', async () => {
    const { images } = site.api;
    const { reference, blobs } = await packImage({
      directory: folder({ half: '' }),
      programs: [],
      scratch: temporaryDirectory(),
    });
    const { uploadId } = await images.startUpload({ reference, digests: blobs.map(({ digest }) => digest) });
    async function* pieces(id: string, data: Buffer) {
      yield { uploadId: id, digest: digestOf(data), data };
    }
    const manifest = fs.readFileSync(blobs.at(-1).path);
    await images.uploadBlob(pieces(uploadId, manifest));
    const refusals = [
      images.finishUpload({ uploadId }),
      images.uploadBlob(pieces(uploadId, Buffer.from('other'))),
      images.uploadBlob(pieces('', manifest)),
    ];
    expect((await Promise.all(refusals.map(refusalOf))).map(({ reason }) => reason)).toEqual([
      'IMAGE_NOT_FOUND',
      'BLOB_NOT_IN_UPLOAD',
      'UPLOAD_NOT_OPEN',
    ]);
    expect(await listed()).not.toContain(reference);
  });
});

describe('image delete', () => {
  const sweep = () => ok('gc');

  it('removes at once what nothing else uses', async () => {
    const unused = await site.pack(folder({ unused: '' }), []);
    expect(isStored(unused)).toBe(true);
    await site.api.images.deleteImage({ reference: unused });
    await eventually(() => expect(isStored(unused)).toBe(false));
  });

  it('breaks no template or sleeper, and the blobs go with the last of them', async () => {
    const layout = new Layout();
    const own = await tar([{ name: 'doomed' }]);
    const image = addImage(layout, [programLayer, own], serving('doomed'));
    const parts = [image.digest, digestOf(gzipSync(own, { level: 1 }))];
    await ok('image', 'import', layout.publish(image), '--name', 'doomed');
    await ok('apply', '-f', manifestFile('doomed', 'doomed'));
    expect((await ok('image', 'list')).stdout).toMatch(
      new RegExp(`^REFERENCE .*\ndoomed@${image.digest} .* upload `),
    );
    expect((await ok('image', 'delete', 'doomed')).stdout).toBe(`image doomed@${image.digest} deleted\n`);
    expect(await failure('image', 'delete', 'doomed')).toMatch(/There is no image "doomed"/);
    await sweep();

    await site.createActor('sleeper', 'doomed');
    expect((await site.call('sleeper')).body).toContain('doomed');
    await site.api.control.suspendActor({ actor: ref('sleeper') });
    await site.api.control.deleteActorTemplate({ actorTemplate: ref('doomed') });
    await sweep();
    expect(parts.map(isStored)).toEqual([true, true]);
    await site.api.control.resumeActor({ actor: ref('sleeper') });

    await site.deleteActors();
    await eventually(async () => {
      await sweep();
      expect(parts.map(isStored)).toEqual([false, false]);
    });
  });
});

describeWithPrograms('a registry', ['skopeo', 'docker-registry'], () => {
  beforeAll(() => registry.start());
  afterAll(() => registry.stop());

  async function push(name: string, word: string) {
    const layout = new Layout();
    const image = addImage(layout, [programLayer, await tar([{ name: word }])], serving(word));
    const index = layout.document('index', { manifests: [{ ...image, platform }] });
    await registry.push(layout.publish(index), name);
    return `${registry.host}/${name}@${index.digest}`;
  }

  it('resolves a tag until it moves, and is pulled from once for all workers', async () => {
    const reference = await push('team/shop:v1', 'first');
    const file = manifestFile('shop', `${registry.host}/team/shop:v1`);
    registry.requests.length = 0;
    expect((await ok('apply', '-f', file)).stderr).toContain(reference);
    const names = ['one', 'two', 'three'];
    for (const name of names) await site.createActor(name, 'shop');
    for (const { body } of await Promise.all(names.map((name) => site.call(name))))
      expect(body).toContain('first');
    const fetched = registry.requests.filter((request) => /^GET .*\/blobs\//.test(request));
    expect(fetched).toHaveLength(3);
    expect(await listed()).toContain(reference);

    expect((await ok('apply', '-f', file)).stdout).toMatch(/^(.* unchanged\n){2}$/);
    await push('team/shop:v1', 'second');
    expect(await failure('apply', '-f', file)).toMatch(/differs in containers/);
  });

  it('leaves the actor asleep while it is down', async () => {
    const reference = await push('team/late:v1', 'late');
    await registry.stop();
    await ok('apply', '-f', manifestFile('late', reference));
    await site.createActor('late', 'late');
    expect(await refusalOf(site.api.control.resumeActor({ actor: ref('late') }))).toMatchObject({
      code: 'UNAVAILABLE',
      message: expect.stringMatching(/Cannot pull .*connection refused/),
    });
    expect(await site.stateOf('late')).toBe('SUSPENDED');
    await registry.start();
    expect((await site.call('late')).body).toContain('late');
  });

  it('is asked only for what the operator allows', async () => {
    const reference = await push('other/shop:v1', 'other');
    await push('tls/shop:v1', 'tls');
    await eventually(() => expect(registry.requests).toContain('PUT /v2/tls/shop/manifests/v1'));
    registry.requests.length = 0;
    const resolve = (name: string) => refusalOf(site.api.images.resolveImage({ name }));
    expect(await failure('apply', '-f', manifestFile('other', `${registry.host}/other/shop:v1`))).toMatch(
      `template.yaml:4: The image ${registry.host}/other/shop:v1 is not in the store`,
    );
    await ok('apply', '-f', manifestFile('other', reference));
    await site.createActor('other', 'other');
    expect((await refusalOf(site.api.control.resumeActor({ actor: ref('other') }))).message).toContain(
      `TORPOR_REGISTRIES=${registry.host}`,
    );
    expect((await resolve(`${overTls}/shop:v1`)).message).toMatch(/HTTP response to HTTPS client/);
    expect(await resolve(`${registry.host}/team/none:v1`)).toMatchObject({ reason: 'IMAGE_NOT_FOUND' });
    expect(registry.requests.filter((request) => /other|tls/.test(request))).toEqual([]);
  });

  it('cannot send the server elsewhere for a layer', async () => {
    const layout = new Layout();
    const layer = layout.blob('layer.nondistributable.v1.tar', await tar([{ name: 'foreign' }]));
    const image = layout.document('manifest', {
      config: layout.blob('config.v1+json', {
        ...platform,
        rootfs: { type: 'layers', diff_ids: [layer.digest] },
      }),
      layers: [{ ...layer, urls: [`http://${registry.host}/elsewhere`] }],
    });
    await registry.push(layout.publish(image), 'team/foreign:v1');
    await site.createTemplate('foreign', {}, { image: `${registry.host}/team/foreign@${image.digest}` });
    await site.createActor('foreign', 'foreign');
    const { message } = await refusalOf(site.api.control.resumeActor({ actor: ref('foreign') }));
    expect(message).toMatch(/lies outside its registry/);
    expect(registry.requests).not.toContain('GET /elsewhere');
  });

  it('gives archives that can be imported', async () => {
    await push('team/saved:v1', 'saved');
    for (const format of ['docker-archive', 'oci-archive']) {
      const archive = join(temporaryDirectory(), 'saved.tar');
      await skopeo(
        'copy',
        '--src-tls-verify=false',
        `docker://${registry.host}/team/saved:v1`,
        `${format}:${archive}:saved:${format}`,
      );
      expect((await ok('image', 'import', archive)).stdout).toMatch(
        new RegExp(`saved:${format}@sha256:\\w{64}\n$`),
      );
    }
  });
});

describe('deploy', () => {
  const deploy = (directory: string, ...rest: string[]) =>
    ok('deploy', directory, '--port', '3000', '--probe', '/', ...rest);

  it('serves a Node project with its dependencies, and makes a new version of a changed one', async () => {
    const project = folder(
      {
        'package.json': JSON.stringify({ scripts: { start: 'greet-server' }, dependencies: { greet: '1' } }),
        'node_modules/greet/index.js': 'module.exports = (name) => "hello " + name;',
        'node_modules/greet/cli.js': '#!/usr/bin/env node\nrequire(process.cwd() + "/server.js");',
        '.git/config': '',
        'server.js': `const look = 'grep -m1 -c "BEGIN CERTIFICATE" $SSL_CERT_FILE; ls -A | xargs; echo $WHO >> /data/calls; sort -u /data/calls';
          require('http').createServer((_, response) =>
            response.end(require('greet')(process.env.WHO) + ' ' + require('child_process').execSync(look))).listen(process.env.PORT);`,
      },
      'My Shop',
    );
    fs.mkdirSync(join(project, 'node_modules/.bin'));
    fs.symlinkSync('../greet/cli.js', join(project, 'node_modules/.bin/greet-server'));

    const first = await deploy(project, '-a', 'test', '-e', 'WHO=a=b', '--', 'npm', 'start');
    expect(first.stdout).toBe('actor-template test/my-shop created\n');
    expect(first.stderr).toContain('torpor create actor test/first --template my-shop');
    await site.createActor('first', 'my-shop');
    const printed = first.stderr.match(/^ {2}(TORPOR_TOKEN=|curl ).*/gm).join('\n');
    expect(String(execFileSync('sh', ['-c', printed], { stdio: 'pipe' }))).toBe(
      'hello a=b 1\nnode_modules package.json server.js\na=b\n',
    );
    expect((await deploy(project, '-a', 'test', '-e', 'WHO=a=b', '--', 'npm', 'start')).stdout).toBe(
      'actor-template test/my-shop unchanged\n',
    );

    fs.writeFileSync(join(project, 'node_modules/greet/index.js'), 'module.exports = () => "bye";');
    const second = await deploy(project, '-a', 'test', '--', 'greet-server');
    expect(second.stdout).toBe('actor-template test/my-shop-v2 created\n');
    for (const [, line] of second.stderr.matchAll(/torpor (.*\/NAME.*)/g))
      await ok(...line.replace('NAME', 'first').split(' '));
    expect((await site.call('first')).body).toMatch(/^bye .*\na=b\n/s);
  });

  it('shows the last words of a program that does not start, and keeps no template of it', async () => {
    const project = folder({ run: '#!/bin/sh\necho no config; exit 3' }, 'broken');
    expect(await failure('deploy', project, '-a', 'test', '--port', '80', '--', './run')).toMatch(
      /code 3.*no config/,
    );
    expect(
      await refusalOf(site.api.control.getActorTemplate({ actorTemplate: ref('broken') })),
    ).toMatchObject({ code: 'NOT_FOUND' });
  });

  it.each([
    [['--port', '80', '--', 'no-such-program'], /"no-such-program".* not on PATH/],
    [['--port', '80', '--', './run'], /no such executable file/],
    [['--port', '80', '--name', 'Bad_Name', '--', 'sh'], /metadata.name/],
  ])('refuses %j', async (args, cause) => {
    expect(await failure('deploy', folder({ run: '' }), ...args)).toMatch(cause);
  });

  const hasPython = spawnSync('python3', ['-c', 'import venv, ssl']).status === 0;

  describeUnless(hasPython ? undefined : 'there is no python3 with venv and ssl.', 'with Python', () => {
    it('serves a virtual environment, in an atespace of its own', async () => {
      const project = folder({ 'src/local.py': 'word = "editable"' }, 'api');
      const python = join(project, '.venv/bin/python');
      execFileSync('python3', ['-m', 'venv', '--without-pip', join(project, '.venv')]);
      const packages = String(
        execFileSync(python, ['-c', 'import site; print(site.getsitepackages()[0])']),
      ).trim();
      fs.writeFileSync(join(packages, 'project.pth'), `${project}/src\n`);
      fs.writeFileSync(
        join(packages, 'tiny.py'),
        `import http.server, local, ssl, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{sys.prefix} {local.word} {len(ssl.create_default_context().get_ca_certs()) > 50}".encode())
http.server.HTTPServer(("", 3000), Handler).serve_forever()`,
      );
      // As pip writes a package's command.
      fs.writeFileSync(join(project, '.venv/bin/tiny-server'), `#!${python}\nimport tiny\n`, { mode: 0o755 });

      expect((await deploy(project, '--', 'tiny-server')).stdout).toBe(
        'actor-template default/api created\n',
      );
      await ok('create', 'actor', 'default/first', '--template', 'api');
      const { body } = await site.call('first', { headers: { 'ate-target-actor': 'default/first' } });
      expect(body).toBe('/app/.venv editable True');
    });
  });
});
