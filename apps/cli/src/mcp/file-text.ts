import { encodingOf } from '#text';

export type FileText = { text: string; bytesUsed: number };

/**
 * A piece of a file as text, or undefined if it is none. `start` is the file's first bytes. A character that is
 * cut off at the end of the piece is left to the next one.
 */
export function textOf(piece: Buffer, start: Buffer, { isLast }: { isLast: boolean }): FileText | undefined {
  const encoding = encodingOf(start);
  try {
    const text = new TextDecoder(encoding, { fatal: true, ignoreBOM: true }).decode(piece, {
      stream: !isLast,
    });
    const bytesUsed = Buffer.byteLength(text, encoding === 'utf-8' ? 'utf8' : 'utf16le');
    return text.includes('\0') ? undefined : { text: text.replace(/^\uFEFF/, ''), bytesUsed };
  } catch {
    return undefined;
  }
}

const imageSignatures: [mimeType: string, signature: RegExp][] = [
  ['image/png', /^89504e470d0a1a0a/],
  ['image/jpeg', /^ffd8ff/],
  ['image/gif', /^474946383[79]61/],
  ['image/webp', /^52494646.{8}57454250/],
];

/** For the formats that models can see. */
export const imageTypeOf = (start: Buffer): string | undefined =>
  imageSignatures.find(([, signature]) => signature.test(start.toString('hex', 0, 12)))?.[0];
