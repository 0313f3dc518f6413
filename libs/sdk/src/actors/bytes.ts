export const bytesOf = (data: string | Uint8Array): Buffer =>
  typeof data === 'string' ? Buffer.from(data) : Buffer.from(data.buffer, data.byteOffset, data.byteLength);

/** Well below the 4 MiB that a request may have, also in base64. */
const pieceBytes = 256 * 1024;

export function* piecesOf(data: string | Uint8Array): Generator<Buffer> {
  const bytes = bytesOf(data);
  for (let start = 0; start < bytes.length; start += pieceBytes)
    yield bytes.subarray(start, start + pieceBytes);
}

/** UTF-8, or UTF-16 if a byte-order mark says so. */
export function encodingOf([first, second]: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if (first === 0xff && second === 0xfe) return 'utf-16le';
  return first === 0xfe && second === 0xff ? 'utf-16be' : 'utf-8';
}
