// Takes a fresh clone to a working `torpor` command. It runs before any dependency is installed.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const buildStamp = 'dist/.sources';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

/** The step's output goes to standard error, which leaves standard output to what runs next. */
function run(file, args, options = {}) {
  const { status, error } = spawnSync(file, args, { stdio: ['ignore', 2, 2], ...options });
  if (error) fail(`Cannot run ${file}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

/** Compares contents, because a checkout changes the lock file's time without changing what it says. */
function dependenciesAreCurrent() {
  const record = 'node_modules/.package-lock.json';
  if (!existsSync(record)) return false;
  const installed = readJson(record).packages;
  return Object.entries(readJson('package-lock.json').packages).every(([path, wanted]) => {
    if (path === '') return true;
    return installed[path] ? installed[path].version === wanted.version : wanted.optional;
  });
}

function sourceFingerprint() {
  const sources = ['apps', 'libs', 'examples']
    .flatMap((top) => readdirSync(top, { recursive: true }).map((path) => join(top, path)))
    .filter((path) => /\.(tsx?|css|html|svg|mjs)$/.test(path) && !path.endsWith('.test.ts'));
  const hash = createHash('sha256');
  for (const path of [...sources.sort(), 'package-lock.json', 'tsconfig.json', 'tsconfig.base.json']) {
    const { size, mtimeMs } = statSync(path);
    hash.update(`${path} ${size} ${mtimeMs}\n`);
  }
  return hash.digest('hex');
}

const [major, minor] = process.versions.node.split('.').map(Number);
// The console's bundler sets this floor.
if (major < 20 || (major === 20 && minor < 19)) {
  fail(`Torpor needs Node 20.19 or newer, and this is ${process.versions.node}.`);
}
process.chdir(fileURLToPath(new URL('..', import.meta.url)));

if (!dependenciesAreCurrent()) {
  console.error('Installing dependencies');
  run('npm', ['ci', '--include=dev', '--ignore-scripts'], { shell: process.platform === 'win32' });
}

const fingerprint = sourceFingerprint();
if (!existsSync(buildStamp) || readFileSync(buildStamp, 'utf8') !== fingerprint) {
  console.error('Building');
  run(process.execPath, ['node_modules/typescript/bin/tsc']);
  run(process.execPath, ['node_modules/vite/bin/vite.js', 'build', 'apps/console']);
  writeFileSync(buildStamp, fingerprint);
}

const cli = readJson('package.json').bin.torpor;
// tsc writes it without the permission to run.
chmodSync(cli, 0o755);
run(process.execPath, [cli, 'setup']);
