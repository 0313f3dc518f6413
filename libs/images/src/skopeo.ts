import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { hasReason, isSystemError, messageOf, TorporError } from '#errors';
import type { Login, Remote } from './allowed-registries.js';
import { basicAuthOf, withoutLogin } from './login-text.js';
import { maxDocumentBytes } from './oci.js';

const inspectLimitMs = 60_000;
const copyLimitMs = 60 * 60_000;

/** What a registry says when trying again is of no use. Any other failure counts as an outage. */
const finalAnswers =
  /manifest unknown|name unknown|unauthorized|denied|authentication required|invalid username|StatusCode: 40[134]/i;

const loginRefusals = /unauthorized: |authentication required|invalid username|StatusCode: 401/i;

const sourceOf = ({ registry, repository }: Remote, version: string): string =>
  `${registry}/${repository}${version.startsWith('sha256:') ? '@' : ':'}${version}`;

/** The manifest or index with this tag or digest, byte for byte. */
export function fetchManifest(remote: Remote, version: string, signal: AbortSignal): Promise<Buffer> {
  const source = sourceOf(remote, version);
  const args = ['inspect', '--raw', `--tls-verify=${!remote.plainHttp}`, `docker://${source}`];
  return skopeo(remote, source, args, inspectLimitMs, signal);
}

/** Writes a manifest's config and layers into a directory, each named by the hex of its digest. */
export async function fetchParts(
  remote: Remote,
  digest: string,
  directory: string,
  signal: AbortSignal,
): Promise<void> {
  const source = sourceOf(remote, digest);
  const options = ['--quiet', '--preserve-digests', `--src-tls-verify=${!remote.plainHttp}`];
  await skopeo(
    remote,
    source,
    ['copy', ...options, `docker://${source}`, `dir:${directory}`],
    copyLimitMs,
    signal,
  );
}

/** Fails if the registry refuses the login, or cannot be reached. */
export async function checkLogin(remote: Remote, signal: AbortSignal): Promise<void> {
  const { registry, plainHttp } = remote;
  try {
    await skopeo(remote, registry, ['login', `--tls-verify=${!plainHttp}`, registry], inspectLimitMs, signal);
  } catch {
    // skopeo says the same of a wrong password and of an outage, so another request tells them apart.
    await fetchManifest(remote, 'latest', signal).catch((error: unknown) => {
      if (!hasReason(error, 'IMAGE_NOT_FOUND')) throw error;
    });
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'LOGIN_REFUSED',
      message: `The registry ${registry} refuses the login. "torpor registry update" replaces it.`,
    });
  }
}

export const isLoginRefused = (error: unknown): boolean =>
  hasReason(error, 'LOGIN_REFUSED') ||
  (hasReason(error, 'IMAGE_NOT_FOUND') && loginRefusals.test(messageOf(error)));

/** Anyone can read a command line. This file has no name, so it goes with its descriptor, also in a crash. */
async function namelessFile(content: string): Promise<FileHandle> {
  const path = join(tmpdir(), `torpor-login-${randomUUID()}`);
  const file = await open(path, 'wx', 0o600);
  try {
    await rm(path);
    await file.writeFile(content);
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}

async function skopeo(
  { registry, login }: Remote,
  source: string,
  [command = '', ...args]: string[],
  timeout: number,
  signal: AbortSignal,
): Promise<Buffer> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TORPOR_')));
  const auth = login && basicAuthOf(login);
  const file = auth ? await namelessFile(JSON.stringify({ auths: { [registry]: { auth } } })) : undefined;
  try {
    const options = { encoding: 'buffer', maxBuffer: maxDocumentBytes, env, timeout, signal } as const;
    const authFile = file ? [`--authfile=/proc/${process.pid}/fd/${file.fd}`] : [];
    const running = promisify(execFile)('skopeo', [command, ...authFile, ...args], options);
    // It would ask there for another login.
    running.child.stdin?.end();
    return (await running).stdout;
  } catch (error) {
    signal.throwIfAborted();
    throw explain(source, error, login);
  } finally {
    await file?.close();
  }
}

function explain(source: string, error: unknown, login: Login | undefined): TorporError {
  if (isSystemError(error, 'ENOENT')) {
    return new TorporError({
      code: 'UNAVAILABLE',
      reason: 'SKOPEO_MISSING',
      message: `Cannot pull ${source}: skopeo is not installed on the server. Run "sudo apt-get install skopeo" there.`,
    });
  }
  const { stderr, killed } = error as { stderr?: Buffer; killed?: boolean };
  const printed = String(stderr ?? '').trim();
  const said = /level=fatal msg="(.*)"/.exec(printed)?.[1]?.replaceAll('\\"', '"') ?? printed;
  const shown = withoutLogin(said || messageOf(error), login);
  const cause = killed ? 'it took too long' : shown.slice(-500);
  if (finalAnswers.test(said.replaceAll(source, '')) && !/permission denied/i.test(said)) {
    return new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'IMAGE_NOT_FOUND',
      message: `The registry does not give out ${source}: ${cause}. Check the name, and the login: see "torpor registry".`,
    });
  }
  return new TorporError({
    code: 'UNAVAILABLE',
    reason: 'REGISTRY_UNAVAILABLE',
    message: `Cannot pull ${source} now: ${cause}. Try again.`,
  });
}
