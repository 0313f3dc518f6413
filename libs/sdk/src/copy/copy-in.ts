import type { Stats } from 'node:fs';
import { lstat, open, readdir, readlink, stat } from 'node:fs/promises';
import type { MessageInitShape } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { FileType, type UploadFilesRequestSchema } from '#protocol/public';
import type { TorporClient } from '../connect.js';
import {
  below,
  type CopyOptions,
  type CopyResult,
  localFailure,
  notCopyable,
  type RemotePath,
} from './copying.js';

type Request = MessageInitShape<typeof UploadFilesRequestSchema>;
type Found = { location: Buffer; path: Buffer; stats: Stats };

const pieceBytes = 256 * 1024;
const noDeadline = 0;

const reading = <Result>(location: Buffer, work: Promise<Result>): Promise<Result> =>
  work.catch((error: unknown) => Promise.reject(localFailure('read', location, error)));

async function* walk(found: Found): AsyncGenerator<Found> {
  yield found;
  if (!found.stats.isDirectory()) return;
  for (const name of await reading(found.location, readdir(found.location, 'buffer'))) {
    const location = below(found.location, name);
    yield* walk({ location, path: below(found.path, name), stats: await reading(location, lstat(location)) });
  }
}

async function* fileRequests({ location, path }: Found): AsyncGenerator<Request> {
  const file = await open(location);
  try {
    const stats = await file.stat();
    let entry: Request['entry'] = {
      ...attributesOf(path, stats),
      type: FileType.FILE,
      size: BigInt(stats.size),
    };
    for (let left = stats.size; entry || left > 0; entry = undefined) {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(Math.min(left, pieceBytes)));
      if (left > 0 && bytesRead === 0) throw new Error('it shrank while it was read');
      left -= bytesRead;
      yield { entry, data: buffer.subarray(0, bytesRead) };
    }
  } finally {
    await file.close();
  }
}

const attributesOf = (
  path: Buffer,
  { mode, mtimeMs }: Stats,
): { path: Buffer; mode: number; modifyTime: ReturnType<typeof timestampFromMs> } => ({
  path,
  mode: mode & 0o777,
  modifyTime: timestampFromMs(Math.floor(mtimeMs)),
});

async function* requestsFor(found: Found, { onSkip }: CopyOptions): AsyncGenerator<Request> {
  const { location, path, stats } = found;
  try {
    if (stats.isFile()) yield* fileRequests(found);
    else if (stats.isDirectory()) yield { entry: { ...attributesOf(path, stats), type: FileType.DIRECTORY } };
    else if (stats.isSymbolicLink())
      yield { entry: { path, type: FileType.SYMLINK, linkTarget: await readlink(location, 'buffer') } };
    else onSkip?.(`${path}`, notCopyable);
  } catch (error) {
    throw localFailure('read', location, error);
  }
}

/** Makes `remote.path` a copy of a local file, or adds to it all that is in a local directory. */
export async function copyIn(
  { files }: Pick<TorporClient, 'files'>,
  remote: RemotePath,
  localPath: string,
  options: CopyOptions = {},
): Promise<CopyResult> {
  const location = Buffer.from(localPath);
  const root = { location, path: Buffer.alloc(0), stats: await reading(location, stat(location)) };
  if (!root.stats.isFile() && !root.stats.isDirectory()) throw localFailure('read', location, notCopyable);
  let totalBytes = 0;
  for await (const { stats } of walk(root)) totalBytes += stats.isFile() ? stats.size : 0;

  const result = { files: 0, bytes: 0 };
  async function* requests(): AsyncGenerator<Request> {
    yield { actor: remote.actor, container: remote.container, path: remote.path };
    for await (const found of walk(root)) {
      if (found.stats.isFile()) result.files++;
      for await (const request of requestsFor(found, options)) {
        yield request;
        result.bytes += request.data?.length ?? 0;
        options.onProgress?.(result.bytes, totalBytes);
      }
    }
  }
  await files.uploadFiles(requests(), { signal: options.signal, timeoutMs: noDeadline });
  return result;
}
