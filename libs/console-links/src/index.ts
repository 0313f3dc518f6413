// Links that sign in to the console of `torpor up`. A link holds a code that works once, since a browser keeps
// every address in its history. The token waits in a private file that is named by the code's hash.
import { createHash, randomBytes } from 'node:crypto';
import { mkdir, readdir, readFile, rm, stat, unlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isSystemError } from '#errors';

export const consolePath = '/console/';

const lifetimeMs = 12 * 3_600_000;

export const linksDirectory = (data: string): string => join(data, 'console-links');

const fileOf = (directory: string, code: string): string =>
  join(directory, createHash('sha256').update(code).digest('hex'));

const hasExpired = async (file: string): Promise<boolean> =>
  Date.now() - (await stat(file)).mtimeMs > lifetimeMs;

function unlessGone(error: unknown): undefined {
  if (isSystemError(error, 'ENOENT')) return undefined;
  throw error;
}

/** `http` is the gateway's URL. A browser sends the part after "#" to no server. */
export async function createLink(
  directory: string,
  { http, token }: { http: string; token: string },
): Promise<string> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  for (const name of await readdir(directory)) {
    const file = join(directory, name);
    if (await hasExpired(file).catch(unlessGone)) await rm(file, { force: true });
  }
  const code = randomBytes(18).toString('hex');
  await writeFile(fileOf(directory, code), token, { mode: 0o600 });
  return `${http}${consolePath}#code=${code}`;
}

/** Gives the token to the first caller alone. */
export async function redeemCode(directory: string, code: string): Promise<string | undefined> {
  const file = fileOf(directory, code);
  try {
    const [token, isExpired] = await Promise.all([readFile(file, 'utf8'), hasExpired(file)]);
    await unlink(file);
    return isExpired ? undefined : token;
  } catch (error) {
    return unlessGone(error);
  }
}

export const revokeLinks = (directory: string): Promise<void> =>
  rm(directory, { recursive: true, force: true });
