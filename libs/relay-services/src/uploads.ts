import { timestampMs } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';
import { type CopyEntry, FileType, type UploadFilesRequest, type WriteFileRequest } from '#protocol';
import { number, piecesOf, string, Type } from './messages.js';

/** A message of an upload. */
export type FilePart = [type: Type, ...fields: Uint8Array[]];

type Placed = Pick<CopyEntry, 'type' | 'path' | 'linkTarget' | 'modifyTime'> & { mode: number | undefined };

const keepMode = 0xffff;
const nothing = new Uint8Array();

const refusal = (reason: string, message: string): TorporError =>
  new TorporError({ code: 'INVALID_ARGUMENT', reason, message });

const nameOf = ({ path }: CopyEntry): string => `The entry ${JSON.stringify(Buffer.from(path).toString())}`;

const entryPart = ({ type, mode = keepMode, modifyTime, path, linkTarget }: Placed): FilePart => [
  Type.entry,
  number(type, 1),
  number(mode, 2),
  number(modifyTime ? timestampMs(modifyTime) : 0, 8),
  string(path),
  string(linkTarget),
];

const contentParts = (data: Uint8Array): FilePart[] =>
  Array.from(piecesOf(data), (piece) => [Type.content, piece]);

export async function* singleFileParts(
  mode: number | undefined,
  requests: AsyncIterable<Pick<WriteFileRequest, 'data' | 'finish'>>,
): AsyncGenerator<FilePart> {
  yield entryPart({ type: FileType.FILE, mode, path: nothing, linkTarget: nothing });
  for await (const { data, finish } of requests) {
    yield* contentParts(data);
    if (!finish) continue;
    yield [Type.commit];
    return;
  }
  throw refusal('UPLOAD_INCOMPLETE', 'Nothing was written: the last message must set "finish".');
}

function checkEntry(entry: CopyEntry, root: CopyEntry | undefined): void {
  const path = Buffer.from(entry.path).toString('latin1');
  const invalid = (why: string): TorporError => refusal('INVALID_ENTRY', `${nameOf(entry)} ${why}.`);
  if (![FileType.FILE, FileType.DIRECTORY, FileType.SYMLINK].includes(entry.type))
    throw invalid('must be a file, a directory or a link');
  if (entry.type === FileType.SYMLINK && (entry.linkTarget.length === 0 || entry.linkTarget.includes(0)))
    throw invalid('needs a link_target, without a NUL character');
  if (!root && path !== '') throw invalid('comes first, so its path must be empty');
  if (root && root.type !== FileType.DIRECTORY) throw invalid('follows a first one that is no directory');
  if (root && /\0|(^|\/)\.{0,2}(\/|$)/.test(path))
    throw invalid('must have a relative path without ".", ".." or a NUL character');
}

/** A file is committed when exactly its size has come. `count` hears of each entry that is whole. */
export async function* copyParts(
  requests: AsyncIterable<Pick<UploadFilesRequest, 'entry' | 'data'>>,
  count: (bytes: bigint) => void,
): AsyncGenerator<FilePart> {
  let root: CopyEntry | undefined;
  let open: CopyEntry | undefined;
  let missing = 0n;
  const incomplete = (file: CopyEntry): TorporError =>
    refusal(
      'UPLOAD_INCOMPLETE',
      `${nameOf(file)} lacks ${missing} of its ${file.size} bytes, and was not written.`,
    );
  for await (const { entry, data } of requests) {
    if (entry) {
      if (open) throw incomplete(open);
      checkEntry(entry, root);
      root ??= entry;
      yield entryPart({ ...entry, mode: entry.mode || undefined });
      if (entry.type === FileType.FILE) [open, missing] = [entry, entry.size];
      else count(0n);
    }
    missing -= BigInt(data.length);
    if (missing < 0n) throw refusal('INVALID_ENTRY', "There is more data than the latest entry's size.");
    yield* contentParts(data);
    if (!open || missing > 0n) continue;
    yield [Type.commit];
    count(open.size);
    open = undefined;
  }
  if (open) throw incomplete(open);
  if (!root) throw refusal('UPLOAD_INCOMPLETE', 'There was no entry to upload.');
}
