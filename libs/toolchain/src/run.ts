import { type ExecFileOptions, execFile } from 'node:child_process';
import { basename } from 'node:path';
import { TorporError } from '#errors';

type Options = Pick<ExecFileOptions, 'cwd' | 'env' | 'timeout'>;

/** Runs a program to its end and gives its standard output. `name` stands for it in a failure. */
export function run(
  file: string,
  args: string[],
  options: Options = {},
  name: string = basename(file),
): Promise<string> {
  const bounds = { timeout: 600_000, maxBuffer: 16 * 2 ** 20 };
  const env = { ...process.env, LC_ALL: 'C', ...options.env };
  return new Promise((resolve, reject) => {
    execFile(file, args, { ...bounds, ...options, env }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const lastWords = stderr.trim().split('\n').slice(-3).join(' ') || error.message.trim();
      reject(
        new TorporError({
          code: 'FAILED_PRECONDITION',
          reason: 'PROGRAM_FAILED',
          message: `${name} failed: ${lastWords}`,
          cause: error,
        }),
      );
    });
  });
}

export const succeeds = (work: Promise<unknown>): Promise<boolean> =>
  work.then(
    () => true,
    () => false,
  );
