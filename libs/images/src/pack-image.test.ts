import { execFileSync } from 'node:child_process';
import {
  createReadStream,
  existsSync,
  mkdirSync,
  readFileSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { DirectoryStore, fileDigest, putBlob } from '#object-store';
import { temporaryDirectory } from '#test-harness';
import { digestOf, ImageCache, packImage } from './index.js';

function folder(files: Record<string, string>, name = 'app') {
  const directory = join(temporaryDirectory(), name);
  mkdirSync(directory);
  for (const [file, content] of Object.entries(files)) {
    writeFileSync(join(directory, file), content, { mode: content.startsWith('#!') ? 0o755 : 0o644 });
  }
  return directory;
}

const pack = (directory: string, ...programs: string[]) =>
  packImage({ directory, programs, scratch: temporaryDirectory() });

/** Returns a function that runs a command with nothing but the image to see. */
async function inside(directory: string, ...programs: string[]) {
  const store = new DirectoryStore(temporaryDirectory());
  const packed = await pack(directory, ...programs);
  for (const { digest, path } of packed.blobs) await putBlob(store, digest, createReadStream(path));
  const image = await new ImageCache({ store, directory: temporaryDirectory() }).unpack(
    digestOf(packed.reference),
  );
  const options = [`--root=${image.rootfs}`, `--wd=${image.workingDirectory}`];
  if (process.geteuid?.() !== 0) options.push('--map-root-user');
  return (...command: string[]) =>
    execFileSync('unshare', [...options, '/usr/bin/env', '-i', ...image.env, ...command], {
      encoding: 'utf8',
    });
}

it('runs node, sh and scripts', async () => {
  const tools = folder({ greet: '#!/usr/bin/env -S bash -e\necho "hello from $PWD"' });
  const app = folder({
    'main.js': `#!/usr/bin/env node
      require('dns').lookup('localhost', 4, (_, address) => console.log(address, require('os').userInfo().username))`,
    'run.sh': '#!/bin/sh\necho kept >/tmp/x; read word </tmp/x; echo $word',
  });
  const run = await inside(app, 'node', 'sh', join(tools, 'greet'));
  expect(run('./main.js')).toBe('127.0.0.1 root\n');
  expect(run('./run.sh')).toBe('kept\n');
  expect(run('greet')).toBe('hello from /app\n');
});

it.each(['python3', ...['/usr/bin/python3'].filter(existsSync)])(
  'runs %s with its modules',
  async (python) => {
    const program =
      'import asyncio, ctypes, http.server, sqlite3, ssl, sys, zlib; print(sys.version, zlib.crc32(b"a"), "é")';
    const run = await inside(folder({ 'main.py': program }), python);
    expect(run('python3', 'main.py')).toBe(execFileSync(python, ['-c', program], { encoding: 'utf8' }));
  },
);

it('gives the same digest for the same content, and shares the programs', async () => {
  const [first, second] = [folder({ a: '1', é: '' }, 'My App_2'), folder({ é: '', a: '1' }, '日本')];
  utimesSync(join(second, 'a'), 1, 1);
  const [one, same, other] = [
    await pack(first, 'sh'),
    await pack(second, 'sh'),
    await pack(folder({ a: '2' }), 'sh'),
  ];
  expect(one.reference).toBe(`torpor.local/my-app-2@${one.digest}`);
  expect(same.reference).toBe(`torpor.local/app@${one.digest}`);
  expect(other.blobs.map(({ digest }, index) => digest === one.blobs[index].digest)).toEqual([
    true,
    false,
    false,
    false,
  ]);
});

it('writes blobs that match their descriptors and that tar can read', async () => {
  const directory = folder({ [`${'long'.repeat(40)}é`]: 'x' });
  symlinkSync('/etc/hostname', join(directory, 'link'));
  const { blobs, digest } = await pack(directory);
  for (const blob of blobs) expect(await fileDigest(blob.path)).toBe(blob.digest);
  const manifest = JSON.parse(readFileSync(blobs[3].path, 'utf8'));
  expect(blobs[3].digest).toBe(digest);
  expect([...manifest.layers, manifest.config]).toMatchObject(
    blobs.slice(0, 3).map(({ path: _, ...rest }) => rest),
  );
  const names = execFileSync('tar', ['--quoting-style=literal', '-tf', blobs[1].path], { encoding: 'utf8' });
  expect(names).toBe(`app/\napp/link\napp/${'long'.repeat(40)}é\n`);
});

it('names what it cannot pack', async () => {
  const directory = folder({ text: 'x', broken: '#!/no/such/shell\n' });
  await expect(pack(join(directory, 'absent'))).rejects.toThrow(/absent": there is no such folder/);
  await expect(pack(join(directory, 'text'))).rejects.toThrow(/not a folder/);
  await expect(pack(directory, 'no-such-program')).rejects.toThrow(/"no-such-program".*not on PATH/);
  await expect(pack(directory, join(directory, 'text'))).rejects.toThrow(/no executable file/);
  await expect(pack(directory, join(directory, 'broken'))).rejects.toThrow(/\/no\/such\/shell/);
  await expect(pack(folder({ '.wh.x': '' }))).rejects.toThrow(/marks a deletion/);
  await expect(packImage({ directory, programs: [], scratch: join(directory, 'out') })).rejects.toThrow(
    /contains/,
  );
});

it.each(['node:20', 'node@sha256:abc', ''])('finds no digest in %j', (reference) => {
  expect(() => digestOf(reference)).toThrow(/not pinned/);
});
