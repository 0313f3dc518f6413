import { createReadStream } from 'node:fs';
import { messageOf, TorporError } from '#errors';
import type { PackedBlob, PackedImage } from '#images';
import type { TorporClient } from './connect.js';

const pieceBytes = 1024 * 1024;

async function* piecesOf({
  digest,
  path,
}: PackedBlob): AsyncGenerator<{ digest?: string; data?: Uint8Array }> {
  yield { digest };
  try {
    for await (const data of createReadStream(path, { highWaterMark: pieceBytes })) yield { data };
  } catch (cause) {
    const message = `Cannot read a part of the image: ${messageOf(cause)}. Pack it again.`;
    throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'BLOB_UNREADABLE', message, cause });
  }
}

/** Stores a packed image for all workers. Returns the blobs that it sent: those that the server lacked. */
export async function uploadImage({ images }: TorporClient, { blobs }: PackedImage): Promise<PackedBlob[]> {
  const { digests } = await images.findMissingBlobs({ digests: blobs.map(({ digest }) => digest) });
  const missing = blobs.filter(({ digest }) => digests.includes(digest));
  // One at a time and in order, so that the manifest never arrives before what it names.
  for (const blob of missing) await images.uploadBlob(piecesOf(blob));
  return missing;
}
