import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { isSystemError, messageOf, TorporError } from '#errors';
import type { Remote } from './allowed-registries.js';
import { maxDocumentBytes } from './oci.js';

const inspectLimitMs = 60_000;
const copyLimitMs = 60 * 60_000;

/** What a registry says when trying again is of no use. Any other failure counts as an outage. */
const finalAnswers =
  /manifest unknown|name unknown|unauthorized|denied|authentication required|StatusCode: 40[134]/i;

const sourceOf = ({ registry, repository }: Remote, version: string): string =>
  `${registry}/${repository}${version.startsWith('sha256:') ? '@' : ':'}${version}`;

/** The manifest or index with this tag or digest, byte for byte. */
export function fetchManifest(remote: Remote, version: string, signal: AbortSignal): Promise<Buffer> {
  const source = sourceOf(remote, version);
  const args = ['inspect', '--raw', `--tls-verify=${!remote.plainHttp}`, `docker://${source}`];
  return skopeo(source, args, inspectLimitMs, signal);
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
  await skopeo(source, ['copy', ...options, `docker://${source}`, `dir:${directory}`], copyLimitMs, signal);
}

async function skopeo(source: string, args: string[], timeout: number, signal: AbortSignal): Promise<Buffer> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TORPOR_')));
  try {
    const options = { encoding: 'buffer', maxBuffer: maxDocumentBytes, env, timeout, signal } as const;
    return (await promisify(execFile)('skopeo', args, options)).stdout;
  } catch (error) {
    signal.throwIfAborted();
    throw explain(source, error);
  }
}

function explain(source: string, error: unknown): TorporError {
  if (isSystemError(error, 'ENOENT')) {
    return new TorporError({
      code: 'UNAVAILABLE',
      reason: 'SKOPEO_MISSING',
      message: `Cannot pull ${source}: skopeo is not installed on the server. Run "sudo apt-get install skopeo" there.`,
    });
  }
  const { stderr, killed } = error as { stderr?: Buffer; killed?: boolean };
  const printed = String(stderr ?? '').trim();
  const said = (/level=fatal msg="(.*)"/.exec(printed)?.[1]?.replaceAll('\\"', '"') ?? printed).slice(-500);
  const cause = killed ? 'it took too long' : said || messageOf(error);
  if (finalAnswers.test(said.replaceAll(source, '')) && !/permission denied/i.test(said)) {
    return new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'IMAGE_NOT_FOUND',
      message: `The registry does not give out ${source}: ${cause}. Check the name, or run "skopeo login" on the server.`,
    });
  }
  return new TorporError({
    code: 'UNAVAILABLE',
    reason: 'REGISTRY_UNAVAILABLE',
    message: `Cannot pull ${source} now: ${cause}. Try again.`,
  });
}
