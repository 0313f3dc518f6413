import { spawnSync } from 'node:child_process';

/** Tests that this machine may be unable to run. Then they are skipped, and say why; with CI=true they fail. */
export function describeUnless(obstacle: string | undefined, name: string, tests: () => void) {
  if (!obstacle) return describe(name, tests);
  if (process.env.CI === 'true') {
    return it(name, () => {
      throw new Error(`With CI=true no test may be skipped, but ${obstacle}`);
    });
  }
  process.stderr.write(`Skipped the tests "${name}": ${obstacle}\n`);
  describe.skip(name, tests);
}

export function describeWithPrograms(
  name: string,
  programs: string[],
  tests: () => void,
  PATH = process.env.PATH,
) {
  const isMissing = (program: string) =>
    spawnSync('sh', ['-c', 'command -v "$0"', program], { env: { PATH } }).status !== 0;
  const missing = programs.filter(isMissing).join(', ');
  describeUnless(missing && `there is no ${missing}. .ci/run installs what the tests need.`, name, tests);
}
