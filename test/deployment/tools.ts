import { execFile, spawnSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { packageRoot, userCache } from '#toolchain';

/** With the directory of scripts/install-deployment-tools.sh. */
export const toolPath = [process.env.PATH, join(userCache(), 'torpor-ci/deployment/bin')].join(delimiter);

export const infra = (path: string) => join(packageRoot(), 'infra', path);

/** Runs in the checkout, without the caller's variables, which Compose would take for settings. */
export const tool = ([program, ...args]: string[], env: NodeJS.ProcessEnv = {}) =>
  promisify(execFile)(program, args, { cwd: packageRoot(), env: { PATH: toolPath, ...env } });

/** Tests that need these programs. Without them they are skipped, and say so; with CI=true they fail. */
export function describeWithPrograms(name: string, programs: string[], tests: () => void) {
  const isMissing = (program: string) =>
    spawnSync('sh', ['-c', 'command -v "$0"', program], { env: { PATH: toolPath } }).status !== 0;
  const missing = programs.filter(isMissing).join(', ');
  if (!missing || process.env.CI === 'true') return describe(name, tests);
  process.stderr.write(`Skipped the tests "${name}": there is no ${missing}. See docs/deployment.md.\n`);
  describe.skip(name, tests);
}
