import { createReadStream } from 'node:fs';
import { messageOf, TorporError } from '#errors';
import type { TorporClient } from './connect.js';

// Not the types of #images, which would bring the server's into every program that uses the SDK.
type PackedBlob = { digest: string; size: number; path: string };
type PackedImage = { reference: string; digest?: string; blobs: PackedBlob[] };

const pieceBytes = 1024 * 1024;

async function* piecesOf(
  upload: { atespace: string; uploadId: string },
  { digest, path }: PackedBlob,
): AsyncGenerator<{ atespace?: string; uploadId?: string; digest?: string; data?: Uint8Array }> {
  yield { ...upload, digest };
  try {
    for await (const data of createReadStream(path, { highWaterMark: pieceBytes })) yield { data };
  } catch (cause) {
    const message = `Cannot read a part of the image: ${messageOf(cause)}. Pack it again.`;
    throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'BLOB_UNREADABLE', message, cause });
  }
}

/** Stores a packed image for an atespace, or else for all. Returns the blobs that the server asked for. */
export async function uploadImage(
  { images }: TorporClient,
  { reference, blobs }: PackedImage,
  atespace = '',
): Promise<PackedBlob[]> {
  const digests = blobs.map(({ digest }) => digest);
  const { uploadId, missingDigests } = await images.startUpload({ atespace, reference, digests });
  const missing = blobs.filter(({ digest }) => missingDigests.includes(digest));
  for (const blob of missing) await images.uploadBlob(piecesOf({ atespace, uploadId }, blob));
  await images.finishUpload({ atespace, uploadId });
  return missing;
}
