// Installs Torpor outside the checkout, as a user would, and runs it there. It needs `npm run setup` first.
// `tarball` packs the present build, and `git` builds the last commit. With no argument it checks both.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const largestTarballBytes = 3 * 1024 * 1024;
const stepLimitMs = 15 * 60_000;
const startLimitMs = 5 * 60_000;
const unwanted =
  /\.test\.|(^|\/)(tests?|fixtures|test-harness|node_modules)\/|^dist\/(apps\/(bench|chaos)|libs\/lab)\//;

// Neither the developer's own Torpor, nor the settings that `npm run` passes down for this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(TORPOR_(?!CACHE$)|npm_(package|lifecycle)_|npm_config_local_prefix$)/.test(name),
  ),
);

const run = (cwd, file, ...args) =>
  execFileSync(file, args, {
    cwd,
    env,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: stepLimitMs,
  });

const usersProgram = `
import assert from 'node:assert/strict';
import { defineBlueprint } from 'torpor/blueprints';
import 'torpor/blueprints/testing';
import { readConnection, Torpor } from 'torpor/sdk';

const counter = new Torpor({ data: 'data' }).actor('demo/counter');
assert.deepEqual(await (await counter.fetch('/')).json(), { memory: 1, file: 1 });
await counter.suspend();
assert.equal((await counter.info()).state, 'SUSPENDED');
assert.deepEqual(await (await counter.fetch('/')).json(), { memory: 2, file: 2 });
assert.equal(defineBlueprint('one').name, 'one');

async function page(path: string): Promise<string> {
  const response = await fetch(new URL(path, readConnection('data')?.http));
  assert.equal(response.status, 200, path);
  return response.text();
}
assert.ok(JSON.parse(await page('/openapi.json')).paths['/ateapi.Control/GetActor']);
const [, script] = /<script[^>]* src="([^"]+)"/.exec(await page('/console/')) ?? assert.fail('The console has no script.');
await page(script);

// @ts-expect-error
export const mistake = () => counter.exec(1);
`;

/** Each gives what to install. */
const sources = {
  tarball(project) {
    run(root, 'npm', 'pack', '--ignore-scripts', '--loglevel=warn', '--pack-destination', project);
    const tarball = join(
      project,
      readdirSync(project).find((name) => name.endsWith('.tgz')),
    );
    const { size } = statSync(tarball);
    console.log(`  The tarball has ${Math.round(size / 1024)} KiB`);
    assert.ok(size <= largestTarballBytes, 'The tarball is too large. See what `npm pack --dry-run` lists.');
    return tarball;
  },
  git: () =>
    `git+${pathToFileURL(root).href.replace(/\/$/, '')}#${run(root, 'git', 'rev-parse', 'HEAD').trim()}`,
};

function checkContents(project) {
  // A dependency that could not be hoisted lies in the package's own node_modules.
  const files = readdirSync(join(project, 'node_modules/torpor'), { recursive: true }).filter(
    (name) => !name.startsWith('node_modules/'),
  );
  assert.deepEqual(
    files.filter((name) => unwanted.test(name)),
    [],
    'The package holds files that only its tests need.',
  );
}

/** The declarations are checked too, since one that imports what the package lacks would silently be `any`. */
function compileProgram(project) {
  // Connect's declarations name HeadersInit, which is in `dom`.
  const compilerOptions = {
    module: 'node16',
    target: 'es2022',
    lib: ['es2023', 'dom'],
    strict: true,
    types: ['node'],
  };
  const typeRoots = [join(root, 'node_modules/@types')];
  writeFileSync(join(project, 'main.mts'), usersProgram);
  writeFileSync(
    join(project, 'tsconfig.json'),
    JSON.stringify({ compilerOptions: { ...compilerOptions, typeRoots }, files: ['main.mts'] }),
  );
  run(project, process.execPath, join(root, 'node_modules/typescript/bin/tsc'));
}

async function whileUp(project, work) {
  const args = ['up', '--data', 'data', '--port', '0', '--workers', '1'];
  // A slow machine must not fail a wake, and no name server is needed.
  const settings = { TORPOR_WAKE_TIMEOUT_SECONDS: '100', TORPOR_EGRESS_RESOLVERS: 'none' };
  const up = spawn(join(project, 'node_modules/.bin/torpor'), args, {
    cwd: project,
    env: { ...env, ...settings },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const ended = once(up, 'exit');
  try {
    for (
      const giveUpAt = Date.now() + startLimitMs;
      !existsSync(join(project, 'data/connection.json'));
      await delay(200)
    )
      assert.ok(
        (up.exitCode ?? up.signalCode) === null && Date.now() < giveUpAt,
        '"torpor up" did not become ready.',
      );
    work();
  } finally {
    up.kill('SIGINT');
    await ended;
  }
  assert.equal(up.exitCode, 0, '"torpor up" did not stop in good order.');
}

async function check(source, project) {
  const start = Date.now();
  console.log(`Installing from ${source}, in ${project}`);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{ "private": true }');
  run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', sources[source](project));
  checkContents(project);
  compileProgram(project);
  await whileUp(project, () => run(project, process.execPath, 'main.mjs'));
  console.log(`  The counter, the SDK and the console work (${Math.round((Date.now() - start) / 1000)} s)`);
}

const chosen = process.argv.length > 2 ? new Set(process.argv.slice(2)) : Object.keys(sources);
if (![...chosen].every((source) => Object.hasOwn(sources, source))) {
  console.error('Usage: node scripts/check-package.mjs [tarball] [git]');
  process.exit(2);
}
const directory = mkdtempSync(join(tmpdir(), 'torpor-package-'));
try {
  for (const source of chosen) await check(source, join(directory, source));
  rmSync(directory, { recursive: true, force: true });
} catch (error) {
  console.error(
    `${error.stdout ?? ''}error: ${error.message}\nThe installation and its logs are left in ${directory}.`,
  );
  process.exitCode = 1;
}
