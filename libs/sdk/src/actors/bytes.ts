export const bytesOf = (data: string | Uint8Array): Buffer =>
  typeof data === 'string' ? Buffer.from(data) : Buffer.from(data.buffer, data.byteOffset, data.byteLength);

/** Well below the 4 MiB that a request may have, also in base64. */
const pieceBytes = 256 * 1024;

export function* piecesOf(data: string | Uint8Array): Generator<Buffer> {
  const bytes = bytesOf(data);
  for (let start = 0; start < bytes.length; start += pieceBytes)
    yield bytes.subarray(start, start + pieceBytes);
}
