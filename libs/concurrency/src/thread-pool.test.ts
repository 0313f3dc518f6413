import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryDirectory } from '#test-harness';
import { packageRoot } from '#toolchain';
import { ThreadPool } from './thread-pool.js';

it('gives each job its own result, and replaces a thread that fails or ends', async () => {
  const script = join(temporaryDirectory(), 'double.js');
  writeFileSync(
    script,
    `require(${JSON.stringify(join(packageRoot(), 'dist/libs/concurrency/src'))}).serveJobs(async (value) => {
      if (value === 0) throw new Error('nothing to double');
      if (value === 255) process.exit(3);
      return 2 * value;
    });`,
  );
  const pool = new ThreadPool(script);
  const double = (value: number) => pool.run(value);
  await expect(double(0)).rejects.toMatchObject({ message: 'nothing to double' });
  await expect(double(255)).rejects.toThrow('ended with the code 3');
  expect(await Promise.all([1, 2, 3, 4, 5, 6].map(double))).toEqual([2, 4, 6, 8, 10, 12]);
});
