import { createHash, type Hash } from 'node:crypto';
import { pipeline, Readable } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import { hasReason, TorporError } from '#errors';
import type { ObjectStore } from '#object-store';
import { damaged } from './failures.js';
import { type Line, type ListName, type ListSummary, lineSchemas, listFile } from './format.js';

const pieceLength = 256 * 1024;

export async function* hashed(pieces: AsyncIterable<Uint8Array>, hash: Hash): AsyncGenerator<Uint8Array> {
  for await (const piece of pieces) {
    hash.update(piece);
    yield piece;
  }
}

/** The bytes of one of a backup's files. Damage shows only after the last: trust nothing before that. */
export async function* verifiedFile(
  place: ObjectStore,
  file: string,
  sha256: string,
): AsyncGenerator<Uint8Array> {
  const stream = await place.get(file).catch((error: unknown) => {
    throw hasReason(error, 'OBJECT_NOT_FOUND') ? damaged(file, 'is missing') : error;
  });
  const hash = createHash('sha256');
  yield* hashed(stream, hash);
  if (hash.digest('hex') !== sha256) throw damaged(file, 'does not match its checksum');
}

export async function writeList<Name extends ListName>(
  place: ObjectStore,
  name: Name,
  values: AsyncIterable<Line<Name>>,
): Promise<ListSummary> {
  let lines = 0;
  async function* text(): AsyncGenerator<string> {
    let piece = '';
    for await (const value of values) {
      lines++;
      piece += `${JSON.stringify(value)}\n`;
      if (piece.length < pieceLength) continue;
      yield piece;
      piece = '';
    }
    yield piece;
  }
  const hash = createHash('sha256');
  // Made only once it is read, and a failure reaches the reader, so the callback has nothing to do.
  async function* compressed(): AsyncGenerator<Uint8Array> {
    yield* pipeline(Readable.from(text(), { highWaterMark: 1 }), createGzip(), () => {});
  }
  await place.put(listFile(name), hashed(compressed(), hash));
  return { lines, sha256: hash.digest('hex') };
}

export async function* readList<Name extends ListName>(
  place: ObjectStore,
  name: Name,
  { sha256 }: ListSummary,
): AsyncGenerator<Line<Name>> {
  const file = listFile(name);
  const bytes = Readable.from(verifiedFile(place, file, sha256), { highWaterMark: 1 });
  const text = pipeline(bytes, createGunzip({ chunkSize: pieceLength }), () => {}).setEncoding('utf8');
  let rest = '';
  try {
    for await (const piece of text) {
      const lines = (rest + piece).split('\n');
      rest = lines.pop() ?? '';
      for (const line of lines) yield lineSchemas[name].parse(JSON.parse(line)) as Line<Name>;
    }
  } catch (error) {
    throw error instanceof TorporError ? error : damaged(file, 'cannot be read', error);
  }
}
