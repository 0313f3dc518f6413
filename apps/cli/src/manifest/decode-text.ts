import { isUtf8 } from 'node:buffer';
import { encodingOf } from '#text';
import { problemAt } from './place.js';

/** As in the YAML specification: by the byte-order mark, or else by the zero byte of a first ASCII character. */
function guessEncoding(bytes: Buffer): string {
  if (bytes[0] === 0) return 'utf-16be';
  return bytes[1] === 0 ? 'utf-16le' : encodingOf(bytes);
}

function decode(bytes: Buffer, file: string): string {
  const encoding = guessEncoding(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    // Guessing a legacy code page could change a value without a word.
    const lines = encoding === 'utf-8' ? bytes.toString('latin1').split(/\r\n?|\n/) : [];
    const line = lines.findIndex((text) => !isUtf8(Buffer.from(text, 'latin1')));
    throw problemAt(
      line < 0 ? file : `${file}:${line + 1}`,
      'this is not UTF-8 or UTF-16 text. Save it as UTF-8.',
    );
  }
}

/** The text of a file, whichever encoding and line ends an editor gave it. */
export function decodeText(bytes: Buffer, file: string): string {
  const text = decode(bytes, file);
  if (text.includes('\0')) throw problemAt(file, 'this is not UTF-8 or UTF-16 text. Save it as UTF-8.');
  // Files that were joined together have a byte-order mark at the start of a later line.
  return text.replace(/\r\n?/g, '\n').replace(/^\uFEFF+/gm, '');
}
