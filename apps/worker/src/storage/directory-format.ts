import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { TorporError } from '#errors';
import { replaceFileSync } from '#file-trees';

const version = '1';

/** Makes a worker's directory, or checks that this release understands it. Comes before any other use of it. */
export function prepareDirectory(directory: string): void {
  // Actors' memory and files lie below it.
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const file = join(directory, 'format');
  if (!existsSync(file)) replaceFileSync(file, `${version}\n`, { flush: true });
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
