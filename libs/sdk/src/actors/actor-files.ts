import { Readable } from 'node:stream';
import type { MessageInitShape } from '@bufbuild/protobuf';
import { timestampDate } from '@bufbuild/protobuf/wkt';
import { ConnectError } from '@connectrpc/connect';
import { hasReason, messageOf, TorporError } from '#errors';
import { type FileInfo, FileType, type WriteFileRequestSchema } from '#protocol/public';
import { textOf } from '#text';
import { answered, type Cancellable, type Context, type Ref } from '../context.js';
import { type CopyOptions, type CopyResult, copyIn, copyOut, type RemotePath } from '../copy/index.js';
import { listAll } from '../paging.js';
import { isPassing, retrying } from '../retries.js';
import { responsesOf } from '../streams.js';
import { bytesOf, piecesOf } from './bytes.js';

export type FileOptions = Cancellable & {
  /** Default: the template's first. */
  container?: string;
};

export type RangeOptions = FileOptions & { offset?: number; length?: number };

export type ReadOptions = RangeOptions & {
  /** More is refused, since the actor decides how large its files are. Default: 64 MiB. */
  maxBytes?: number;
};

export type FileContent = string | Uint8Array | AsyncIterable<string | Uint8Array>;

export type FileEntry = {
  name: string;
  type: 'file' | 'directory' | 'symlink' | 'other';
  size: number;
  mode: number;
  modifyTime: Date;
  linkTarget?: string;
};

const types: Partial<Record<FileType, FileEntry['type']>> = {
  [FileType.FILE]: 'file',
  [FileType.DIRECTORY]: 'directory',
  [FileType.SYMLINK]: 'symlink',
};

const entryOf = ({ name, type, size, mode, modifyTime, linkTarget }: FileInfo): FileEntry => ({
  name,
  type: types[type] ?? 'other',
  size: Number(size),
  mode,
  modifyTime: timestampDate(answered(modifyTime)),
  linkTarget: linkTarget || undefined,
});

const tooLarge = (path: string, maxBytes: number): TorporError =>
  new TorporError({
    code: 'OUT_OF_RANGE',
    reason: 'FILE_TOO_LARGE',
    message: `${JSON.stringify(path)} has more than ${maxBytes} bytes. Raise "maxBytes", or use stream() or download().`,
  });

async function* writeRequests(
  place: RemotePath & { mode?: number },
  chunks: Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>,
): AsyncGenerator<MessageInitShape<typeof WriteFileRequestSchema>> {
  yield place;
  try {
    for await (const chunk of chunks) for (const data of piecesOf(chunk)) yield { data };
  } catch (cause) {
    if (cause instanceof TorporError || cause instanceof ConnectError) throw cause;
    const message = `Cannot read the content for ${JSON.stringify(place.path)}: ${messageOf(cause)}. The file is unchanged.`;
    throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'CONTENT_UNREADABLE', message, cause });
  }
  yield { finish: true };
}

/** The files of one actor. A relative path starts at its container's working directory. */
export class ActorFiles {
  readonly #context: Context;

  constructor(
    context: Context,
    private readonly actor: Ref,
  ) {
    this.#context = context;
  }

  async read(path: string, { maxBytes = 64 * 1024 * 1024, ...options }: ReadOptions = {}): Promise<Buffer> {
    const pieces: Buffer[] = [];
    let size = 0;
    for await (const piece of this.stream(path, options)) {
      size += piece.length;
      if (size > maxBytes) throw tooLarge(path, maxBytes);
      pieces.push(piece);
    }
    return Buffer.concat(pieces);
  }

  /** Reads UTF-8, or UTF-16 with a byte-order mark. The mark is left out. */
  async readText(path: string, options?: ReadOptions): Promise<string> {
    return textOf(await this.read(path, options));
  }

  /** In constant memory, however large it is. */
  async *stream(path: string, options: RangeOptions = {}): AsyncGenerator<Buffer> {
    const { offset = 0, length, signal } = options;
    // To the server, that is the whole file.
    if (length === 0) return;
    const request = { ...this.place(path, options), offset: BigInt(offset), length: BigInt(length ?? 0) };
    const responses = responsesOf((call) => this.#context.api.files.readFile(request, { signal: call }), {
      signal,
    });
    for await (const { data } of responses) if (data.length > 0) yield bytesOf(data);
  }

  /** Makes missing directories, and replaces the file in one step. Content that is streamed gets one try. */
  async write(
    path: string,
    content: FileContent,
    options: FileOptions & { mode?: number } = {},
  ): Promise<FileEntry> {
    const { api, attempts } = this.#context;
    const { mode, signal } = options;
    const isWhole = typeof content === 'string' || ArrayBuffer.isView(content);
    // A stream can fail before the connection is there to read it, which would end the process.
    const source = content instanceof Readable ? content.on('error', () => undefined) : undefined;
    const requests = (): ReturnType<typeof writeRequests> =>
      writeRequests({ ...this.place(path, options), mode }, isWhole ? [content] : content);
    const { file } = await retrying(() => api.files.writeFile(requests(), { signal }), {
      attempts: isWhole ? attempts : 1,
      isWorthRetrying: isPassing,
      signal,
    }).finally(() => source?.destroy());
    return entryOf(answered(file));
  }

  /** A directory's entries, in the order of their names. */
  async *list(path = '', options: FileOptions = {}): AsyncGenerator<FileEntry> {
    const { listFiles } = this.#context.api.files;
    for await (const file of listAll(listFiles, this.place(path, options), { signal: options.signal }))
      yield entryOf(file);
  }

  /** Describes what a link leads to, unless `followLink` is false. */
  async stat(path: string, options: FileOptions & { followLink?: boolean } = {}): Promise<FileEntry> {
    const { followLink = true, signal } = options;
    const { file } = await this.#context.api.files.statFile(
      { ...this.place(path, options), followLink },
      { signal },
    );
    return entryOf(answered(file));
  }

  async exists(path: string, options?: FileOptions): Promise<boolean> {
    try {
      await this.stat(path, options);
      return true;
    } catch (error) {
      if (hasReason(error, 'FILE_NOT_FOUND', 'NOT_A_DIRECTORY')) return false;
      throw error;
    }
  }

  async remove(path: string, options: FileOptions & { recursive?: boolean } = {}): Promise<void> {
    const { recursive, signal } = options;
    await this.#context.api.files.removeFile({ ...this.place(path, options), recursive }, { signal });
  }

  /** Makes `path` a copy of a local file, or adds to it all that is in a local directory. */
  upload(localPath: string, path: string, options: FileOptions & CopyOptions = {}): Promise<CopyResult> {
    return copyIn(this.#context.api, this.place(path, options), localPath, options);
  }

  /** The reverse. Whatever the actor sends, nothing is written outside `localPath`. */
  download(path: string, localPath: string, options: FileOptions & CopyOptions = {}): Promise<CopyResult> {
    return copyOut(this.#context.api, this.place(path, options), localPath, options);
  }

  private place(path: string, { container }: FileOptions): RemotePath {
    return { actor: this.actor, container, path };
  }
}
