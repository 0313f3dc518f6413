import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isSystemError } from '#errors';

/** Replaces a file in one step with one that only its owner can read. */
export function writePrivateFile(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.partial`, text, { mode: 0o600, flush: true });
  renameSync(`${path}.partial`, path);
}

export function readIfPresent(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch (error) {
    if (isSystemError(error, 'ENOENT')) return undefined;
    throw error;
  }
}

export const newSecret = (): string => randomBytes(24).toString('hex');

/** The secret in this file, which is made at the first call. */
export function keptSecret(path: string): string {
  const kept = readIfPresent(path);
  if (kept) return kept;
  const secret = newSecret();
  writePrivateFile(path, `${secret}\n`);
  return secret;
}

/** Writes server.pem and server.key, and gives their paths. */
export function writeCertificate(
  directory: string,
  { cert, key }: { cert: string; key: string },
): [string, string] {
  const paths: [string, string] = [join(directory, 'server.pem'), join(directory, 'server.key')];
  writePrivateFile(paths[0], cert);
  writePrivateFile(paths[1], key);
  return paths;
}
