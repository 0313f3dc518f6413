import { execFile } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { describeWithPrograms } from '#test-harness';
import { packageRoot, userCache } from '#toolchain';

/** With the directory of scripts/install-deployment-tools.sh. */
export const toolPath = [process.env.PATH, join(userCache(), 'torpor-ci/deployment/bin')].join(delimiter);

export const infra = (path: string) => join(packageRoot(), 'infra', path);

/** Runs in the checkout, without the caller's variables, which Compose would take for settings. */
export const tool = ([program, ...args]: string[], env: NodeJS.ProcessEnv = {}) =>
  promisify(execFile)(program, args, { cwd: packageRoot(), env: { PATH: toolPath, ...env } });

export const describeWithDeploymentTools = (name: string, programs: string[], tests: () => void) =>
  describeWithPrograms(name, programs, tests, toolPath);
