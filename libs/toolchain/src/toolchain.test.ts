import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { temporaryDirectory } from '#test-harness';
import { diagnose, ensureToolchain, requireVersion, run } from './index.js';
import { fetchRelease } from './makers-releases.js';
import { cacheEntry, findInCache } from './programs.js';
import { ensureRelay } from './relay.js';

const printing = (text) => `#!/bin/sh\necho '${text}'\n`;

async function withPath(path, work) {
  const original = process.env.PATH;
  process.env.PATH = path;
  try {
    return await work();
  } finally {
    process.env.PATH = original;
  }
}

describe('finding programs', () => {
  function natsServerOfVersion(version) {
    const directory = temporaryDirectory();
    writeFileSync(join(directory, 'nats-server'), printing(`nats-server: v${version}`), { mode: 0o755 });
    return directory;
  }

  it('takes the first program on the PATH that is new enough', async () => {
    const [old, current] = [natsServerOfVersion('2.9.10'), natsServerOfVersion('2.11.0')];
    const tools = await withPath(`${old}:${current}`, () => ensureToolchain({ only: ['natsServer'] }));
    expect(tools).toEqual({ natsServer: expect.objectContaining({ path: join(current, 'nats-server') }) });
  });

  it('provides a runsc that runs', async () => {
    const { runsc } = await ensureToolchain({ only: ['runsc'] });
    expect(await run(runsc, ['--version'])).toMatch(/^runsc version/);
  });

  it('compares versions by number', () => {
    expect(() => requireVersion('natsServer', '2.10.9', 'host')).toThrow('needs 2.10.27 or newer');
    expect(() => requireVersion('natsServer', '2.10.27', 'host')).not.toThrow();
    expect(() => requireVersion('postgres', '9.6', 'host')).toThrow('version 9.6');
    expect(() => requireVersion('redisServer', '10.0.1', 'host')).not.toThrow();
  });

  it('has the doctor name a missing compiler and the way to get one', async () => {
    const findings = await withPath(temporaryDirectory(), diagnose);
    expect(findings).toContainEqual({
      subject: 'C compiler',
      detail: 'there is no C compiler (cc)',
      remedy: expect.stringMatching(/gcc|C compiler/),
    });
  });
});

describe("the makers' releases", () => {
  const files = new Map<string, string | Buffer>();
  const server = createServer((request, response) => {
    const body = files.get(String(request.url));
    response.writeHead(body ? 200 : 404).end(body);
  });
  beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
  afterAll(() => once(server.close(), 'close'));

  function publish(name, algorithm, body, summed = body) {
    const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    files.set(`/${name}`, body);
    files.set('/sums', `0000  other\n${createHash(algorithm).update(summed).digest('hex')}  ${name}\n`);
    return { url: `${base}/${name}`, checksums: `${base}/sums`, algorithm };
  }

  it('unpacks an archive whose checksum matches', async () => {
    const [cwd, cache] = [temporaryDirectory(), temporaryDirectory()];
    mkdirSync(join(cwd, 'release'));
    writeFileSync(join(cwd, 'release/nats-server'), printing('nats-server: v2.10.27'));
    execFileSync('tar', ['-czf', 'nats.tar.gz', 'release'], { cwd });
    const release = publish('nats.tar.gz', 'sha256', readFileSync(join(cwd, 'nats.tar.gz')));
    await fetchRelease('natsServer', release, cache);
    expect(await findInCache('natsServer', cache)).toMatchObject({ version: '2.10.27' });
  });

  it('leaves one whole entry when several fetch at once', async () => {
    const cache = temporaryDirectory();
    const release = publish('runsc', 'sha512', printing('runsc version release-20240729.0'));
    await Promise.all([1, 2, 3].map(() => fetchRelease('runsc', release, cache)));
    expect(readdirSync(cache).map((name) => join(cache, name))).toEqual([cacheEntry(cache, 'runsc')]);
    expect(await findInCache('runsc', cache)).toMatchObject({ version: '20240729' });
  });

  it('keeps nothing of a download that is damaged or missing', async () => {
    const cache = temporaryDirectory();
    const release = publish('runsc', 'sha512', 'damaged', 'original');
    await expect(fetchRelease('runsc', release, cache)).rejects.toThrow(
      'does not match its published checksum',
    );
    files.clear();
    await expect(fetchRelease('runsc', release, cache)).rejects.toThrow('HTTP 404');
    expect(readdirSync(cache)).toEqual([]);
  });
});

describe('the relay', () => {
  it('is compiled again only when a source file changes', async () => {
    const [sources, cache] = [temporaryDirectory(), temporaryDirectory()];
    const onProgress = jest.fn();
    writeFileSync(
      join(sources, 'main.c'),
      '#include <stdio.h>\n#include "word.h"\nint main() { puts(WORD); }',
    );
    async function outputWith(word) {
      writeFileSync(join(sources, 'word.h'), `#define WORD "${word}"\n`);
      return run(await ensureRelay(sources, cache, onProgress), []);
    }
    expect([await outputWith('a'), await outputWith('a'), await outputWith('b')]).toEqual([
      'a\n',
      'a\n',
      'b\n',
    ]);
    expect(onProgress).toHaveBeenCalledTimes(2);
  });
});
