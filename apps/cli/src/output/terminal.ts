import { stripVTControlCharacters } from 'node:util';

/** One line that cannot move the cursor, recolour the terminal or reorder the text around it. */
export const printable = (text: string): string =>
  stripVTControlCharacters(text)
    .replace(/\s*[\t\n\r\u2028\u2029]\s*/g, ' ')
    .replace(/[\p{Cc}\p{Bidi_Control}]/gu, '');

/** A result, on standard output. */
export function say(line: string): void {
  process.stdout.write(`${printable(line)}\n`);
}

/** Progress or a remark, on standard error, so that standard output can be piped. */
export function remark(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}
