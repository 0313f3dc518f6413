import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryDirectory } from '#test-harness';
import { packageRoot } from '#toolchain';

/** A user's project that depends on the built package. */
function project(files: Record<string, string>) {
  const directory = temporaryDirectory();
  mkdirSync(join(directory, 'node_modules'));
  symlinkSync(packageRoot(), join(directory, 'node_modules/torpor'));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
  return directory;
}

/** The packages and libraries that these files belong to. */
function partsOf(paths: string[]) {
  const parts = paths.map((path) =>
    /.*node_modules\/((?:@[^/]+\/)?[^/]+)|dist\/(\w+\/[^/]+)/.exec(path)?.slice(1).join(''),
  );
  return [...new Set(parts)].filter(Boolean).sort();
}

it('gives ESM every name that it gives CommonJS, and loads no server code', () => {
  const cwd = project({
    'main.mjs': `
      import { createRequire } from 'node:module';
      import * as imported from 'torpor/sdk';
      import { ActorState, Torpor, TorporError } from 'torpor/sdk';
      const require = createRequire(import.meta.url);
      const required = require('torpor/sdk');
      console.log(JSON.stringify({
        types: [typeof ActorState, typeof Torpor, typeof TorporError],
        differing: Object.keys(required).filter((name) => imported[name] !== required[name]),
        loaded: Object.keys(require.cache),
      }));`,
  });
  const { types, differing, loaded } = JSON.parse(
    execFileSync(process.execPath, ['main.mjs'], { cwd, encoding: 'utf8' }),
  );
  expect([types, differing]).toEqual([['object', 'function', 'function'], []]);
  expect(partsOf(loaded)).toEqual([
    '@bufbuild/protobuf',
    '@bufbuild/protovalidate',
    '@connectrpc/connect',
    '@connectrpc/connect-node',
    'libs/concurrency',
    'libs/descriptors',
    'libs/errors',
    'libs/protocol',
    'libs/sdk',
    'libs/text',
    'libs/tls',
  ]);
  expect(loaded.filter((path) => path.includes('torpor/internal'))).toEqual([]);
});

const manual = () => readFileSync(join(packageRoot(), 'docs/sdk.md'), 'utf8');

it.each([
  ['node16', 'node16'],
  ['bundler', 'preserve'],
])('has types under %s, which the examples of its manual meet', (moduleResolution, module) => {
  const [start, ...others] = Array.from(manual().matchAll(/```ts\n(.*?)```/gs), ([, code]) => code);
  const imports = others.join('').match(/^import .*\n/gm) ?? [];
  const blocks = others.map((code) => `{\n${code.replace(/^import .*\n/gm, '')}}\n`);
  const mistake = "// @ts-expect-error\nnew Torpor().actor('a/b').exec(1);\n";
  const typeRoots = [join(packageRoot(), 'node_modules/@types')];
  const compilerOptions = { module, moduleResolution, target: 'es2022', lib: ['es2022'], strict: true };
  const cwd = project({
    'esm.mts': [...imports, start, ...blocks, mistake].join(''),
    'commonjs.cts': `import { Torpor } from 'torpor/sdk';\n${mistake}`,
    'tsconfig.json': JSON.stringify({
      compilerOptions: { ...compilerOptions, noEmit: true, skipLibCheck: true, types: ['node'], typeRoots },
    }),
  });
  const tsc = join(packageRoot(), 'node_modules/typescript/bin/tsc');
  const { stdout, status } = spawnSync(process.execPath, [tsc, '--listFiles'], { cwd, encoding: 'utf8' });
  const lines = stdout.trim().split('\n');
  expect([lines.filter((line) => !line.startsWith('/')), status]).toEqual([[], 0]);
  expect(partsOf(lines).filter((part) => part.startsWith('libs/'))).toEqual([
    'libs/descriptors',
    'libs/errors',
    'libs/protocol',
    'libs/sdk',
    'libs/text',
  ]);
});

it('has blueprints that ESM and CommonJS can import, and whose manual compiles and runs', () => {
  const page = readFileSync(join(packageRoot(), 'docs/writing-blueprints.md'), 'utf8');
  const code = Array.from(page.matchAll(/```ts\n(.*?)```/gs), ([, block]) => block).join('');
  const mistakes = `
    export function mistakes() {
      // @ts-expect-error
      crawler.step('a', ({ parameters }) => parameters.fetchers.length);
      // @ts-expect-error
      crawler.step('a', (_, { workers }) => workers);
      // @ts-expect-error
      shop.step('a', ({ desired }) => desired.roles[0].declare(user, 'ann', { database: 1 }));
      // @ts-expect-error
      docs.apply({ fetchers: 1 });
    }`;
  const compilerOptions = { module: 'node16', target: 'es2022', strict: true, skipLibCheck: true };
  const typeRoots = [join(packageRoot(), 'node_modules/@types')];
  const cwd = project({
    'manual.mts':
      code.replace(
        /^(await serveBlueprints.*port: )8090(.*);$/m,
        (_, start, end) => `await (${start}0${end}).close();`,
      ) + mistakes,
    'main.cts': `
      import { defineBlueprint } from 'torpor/blueprints';
      const alone = Object.keys(require.cache);
      const { name } = defineBlueprint('one');
      import('./manual.mjs').then(() => console.log(JSON.stringify({ name, alone, all: Object.keys(require.cache) })));`,
    'tsconfig.json': JSON.stringify({ compilerOptions: { ...compilerOptions, types: ['node'], typeRoots } }),
  });
  const tsc = join(packageRoot(), 'node_modules/typescript/bin/tsc');
  expect(spawnSync(process.execPath, [tsc], { cwd, encoding: 'utf8' })).toMatchObject({
    stdout: '',
    status: 0,
  });
  const env = { CRAWLER_SECRET: `whsec_${'a'.repeat(43)}=` };
  const { name, alone, all } = JSON.parse(
    execFileSync(process.execPath, ['main.cjs'], { cwd, env, encoding: 'utf8' }),
  );
  expect(name).toBe('one');
  expect(partsOf(alone)).toEqual([
    '@bufbuild/protobuf',
    '@bufbuild/protovalidate',
    'libs/blueprint-sdk',
    'libs/blueprint-wire',
    'libs/descriptors',
    'libs/errors',
    'libs/protocol',
    'libs/text',
    'zod',
  ]);
  expect(partsOf(all).filter((part) => /nest|nats|orm|^pg|redis|^apps/.test(part))).toEqual([]);
});
