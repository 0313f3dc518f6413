import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { connect } from '#sdk';
import { startTorpor, type Torpor, temporaryDirectory } from '#test-harness';
import { packageRoot } from '#toolchain';

const page = readFileSync(join(packageRoot(), 'docs/tutorial.md'), 'utf8');

/** Each `sh` block, with the `text` block that directly follows it and shows its standard output. */
const steps = [...page.matchAll(/^```sh\n([\s\S]*?)^```\n(?:\n```text\n([\s\S]*?)^```\n)?/gm)].map(
  ([, commands = '', output]) => ({ commands, output }),
);

let torpor: Torpor;
beforeAll(async () => {
  torpor = await startTorpor({ args: ['--no-demo', '--workers', '1'] });
});
afterAll(() => torpor?.stop());

it('runs the commands of docs/tutorial.md in one shell, which prints what the page shows', async () => {
  expect(page.match(/^```/gm)).toHaveLength(2 * (steps.length + steps.filter(({ output }) => output).length));
  const { port } = new URL(torpor.connection().ingress);
  const script = steps
    .map(({ commands }) => commands.replaceAll(':7402/', `:${port}/`))
    .join("printf '\\0'\n");

  const { stdout } = await promisify(execFile)('bash', ['-e', '-O', 'expand_aliases', '-c', script], {
    cwd: packageRoot(),
    env: {
      PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
      TMPDIR: temporaryDirectory(),
      TORPOR_DATA: torpor.data,
    },
    timeout: 390_000,
  });

  const printed = stdout.split('\0');
  expect(
    steps.map(({ commands, output }, index) => ({ commands, output: output && printed[index] })),
  ).toEqual(steps);
  const client = connect({ data: torpor.data });
  const { atespaces } = await client.control.listAtespaces({}).finally(() => client.close());
  expect(atespaces.map(({ metadata }) => metadata?.name)).not.toContain('tutorial');
}, 400_000);
