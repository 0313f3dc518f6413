import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { temporaryDirectory } from '#test-harness';

function check(files: string[][]) {
  const cwd = temporaryDirectory();
  for (const [path, text] of files) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  const script = join(__dirname, '../scripts/check-boundaries.mjs');
  return spawnSync(process.execPath, [script], { cwd, encoding: 'utf8' });
}

describe('the boundary check', () => {
  it('names every file that crosses a boundary', () => {
    const offenders = [
      ['apps/a/src/static.ts', "import { b } from '../../b/src/b.js';"],
      ['apps/a/src/dynamic.ts', "const b = () => import('../../b/src/b.js');"],
      ['apps/a/src/harness.ts', "import { eventually } from '#test-harness';"],
      ['libs/x/src/app.ts', "export * from '../../../apps/a/src/main.js';"],
      ['libs/x/src/inner.ts', "import type { Y } from '../../y/src/inner.js';"],
      ['libs/domain/src/io.ts', "import { readFile } from 'node:fs';"],
      ['libs/domain/src/library.ts', "import { Bus } from '#messaging';"],
      ['libs/domain/src/now.ts', 'export const now = Date.now();'],
      ['libs/domain/src/date.ts', 'export const now = new Date();'],
      ['libs/domain/src/timestamp.ts', "import { timestampNow } from '@bufbuild/protobuf/wkt';"],
      ['libs/domain/src/random.ts', 'export const dice = Math.random;'],
      ['libs/domain/src/uuid.ts', 'export const id = crypto.randomUUID();'],
    ];
    const { status, stderr } = check(offenders);
    const named = stderr.match(/^[^:\n]+(?=:1: )/gm);
    expect(named?.sort()).toEqual(offenders.map(([path]) => path).sort());
    expect(status).toBe(1);
  });

  it('passes what is allowed', () => {
    const result = check([
      ['apps/cli/src/cluster/service-loaders.ts', "import('../../../router/src/service.js');"],
      ['apps/a/src/main.ts', "import { x } from '#x'; import { y } from './y.js'; Date.now();"],
      [
        'libs/domain/src/pure.ts',
        "import '#protocol'; new Date(command.time); command.process; // Date.now()",
      ],
      ['libs/domain/src/pure.test.ts', "import fc from 'fast-check';"],
    ]);
    expect(result).toMatchObject({ status: 0, stderr: '' });
  });
});
