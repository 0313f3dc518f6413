import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { messageOf, TorporError } from '#errors';
import { type Login, parseRegistryScope } from '#images';
import { textOf } from '#text';

const entry = z.object({
  auth: z.string().optional(),
  username: z.string().optional(),
  password: z.string().optional(),
});
const authFile = z.object({ auths: z.record(z.string(), entry) });

const unusable = (cause: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'BAD_CONFIGURATION',
    message: `Correct TORPOR_REGISTRY_AUTH_FILE: ${cause}. "skopeo login --authfile FILE HOST" writes such a file.`,
  });

function entriesIn(path: string): [string, z.infer<typeof entry>][] {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw unusable(messageOf(error));
  }
  try {
    return Object.entries(authFile.parse(JSON.parse(textOf(bytes))).auths);
  } catch {
    // The parser's own message would quote the file.
    throw unusable(`${path} is not JSON of the form {"auths": {"HOST": {"auth": "…"}}}`);
  }
}

/** The logins, by host, in a file that `docker login` or `skopeo login` wrote. */
export function readAuthFile(path: string): Map<string, Login> {
  const logins = new Map<string, Login>();
  for (const [index, [key, given]] of entriesIn(path).entries()) {
    let host: string;
    try {
      host = parseRegistryScope(key);
    } catch {
      throw unusable(`entry ${index + 1} of "auths" is not named HOST[:PORT][/PATH]`);
    }
    const pair = Buffer.from(given.auth ?? '', 'base64').toString();
    const [, username = given.username, password = given.password] = /^([^:]+):(.+)$/s.exec(pair) ?? [];
    if (!username || !password)
      throw unusable(
        `the entry for ${host} has no user name and password, as when a credential helper keeps them`,
      );
    logins.set(host, { username, password });
  }
  return logins;
}
