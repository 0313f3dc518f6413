import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { chmod, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf, TorporError } from '#errors';
import { fillCacheEntry } from './cache.js';
import { cacheEntry, type ProgramName, programs } from './programs.js';
import { run } from './run.js';

export type Release = { url: string; checksums: string; algorithm: 'sha256' | 'sha512' };

const architectures: Record<string, { go: string; kernel: string }> = {
  x64: { go: 'amd64', kernel: 'x86_64' },
  arm64: { go: 'arm64', kernel: 'aarch64' },
};

/** Where the makers publish the version that Debian 13 has, if they publish a build for this machine. */
export function releaseOf(name: ProgramName): Release | undefined {
  const architecture = architectures[process.arch];
  const version = programs[name].oldest;
  if (architecture && name === 'natsServer') {
    const base = `https://github.com/nats-io/nats-server/releases/download/v${version}`;
    const url = `${base}/nats-server-v${version}-linux-${architecture.go}.tar.gz`;
    return { url, checksums: `${base}/SHA256SUMS`, algorithm: 'sha256' };
  }
  if (architecture && name === 'runsc') {
    const url = `https://storage.googleapis.com/gvisor/releases/release/${version}/${architecture.kernel}/runsc`;
    return { url, checksums: `${url}.sha512`, algorithm: 'sha512' };
  }
  return undefined;
}

async function download<T>(url: string, read: (response: Response) => Promise<T>): Promise<T> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(600_000) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return await read(response);
  } catch (cause) {
    const why = messageOf((cause as Error).cause ?? cause);
    const message = `Cannot fetch ${url}: ${why}. Try again, or put the program on the PATH.`;
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'DOWNLOAD_FAILED', message, cause });
  }
}

async function verify(file: string, release: Release): Promise<void> {
  const listing = await download(release.checksums, (response) => response.text());
  const rows = listing.split('\n').map((line) => line.trim().split(/\s+\*?/));
  const published = rows.find(([, name]) => name === basename(file))?.[0];
  const hash = createHash(release.algorithm);
  await pipeline(createReadStream(file), hash);
  if (hash.digest('hex') === published) return;
  throw new TorporError({
    code: 'DATA_LOSS',
    reason: 'CHECKSUM_MISMATCH',
    message: `${release.url} does not match its published checksum, and was discarded. Try again, or put the program on the PATH.`,
  });
}

export function fetchRelease(name: ProgramName, release: Release, cache: string): Promise<void> {
  return fillCacheEntry(cacheEntry(cache, name), async (staging) => {
    const file = join(staging, basename(release.url));
    await download(release.url, (response) => pipeline(response.body ?? [], createWriteStream(file)));
    await verify(file, release);
    if (file.endsWith('.tar.gz')) {
      await run('tar', ['-xzf', file, '-C', staging, '--strip-components=1', '--no-same-owner']);
      await rm(file);
    }
    await chmod(join(staging, programs[name].file), 0o755);
  });
}
