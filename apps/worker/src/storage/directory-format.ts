import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TorporError } from '#errors';

const version = '1';

/** Makes a worker's directory, or checks that this release understands it. Comes before any other use of it. */
export function prepareDirectory(directory: string): void {
  // Actors' memory and files lie below it.
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const file = join(directory, 'format');
  if (!existsSync(file)) {
    writeFileSync(`${file}.new`, `${version}\n`, { flush: true });
    renameSync(`${file}.new`, file);
  }
  const found = readFileSync(file, 'utf8').trim();
  if (found === version) return;
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'WORKER_DIRECTORY_TOO_NEW',
    message:
      `The worker's directory ${directory} has the format ${JSON.stringify(found.slice(0, 20))}, and this ` +
      `release knows only "${version}". Nothing in it was changed. Upgrade Torpor, or use another directory.`,
  });
}
