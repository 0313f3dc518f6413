import { stripVTControlCharacters } from 'node:util';

/** One line that cannot move the cursor, recolour the terminal or reorder the text around it. */
export const printable = (text: string): string =>
  stripVTControlCharacters(text)
    .replace(/\s*[\t\n\r\u2028\u2029]\s*/g, ' ')
    .replace(/[\p{Cc}\p{Bidi_Control}]/gu, '');

/** For double-quoted JSON or YAML, whose writers leave these as they are. A parser reads the same text back. */
export const escapeControls = (text: string): string =>
  text.replace(
    /[\u007f-\u009f\u2028\u2029\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

/** A result, on standard output. */
export function say(line: string): void {
  process.stdout.write(`${printable(line)}\n`);
}

/** Progress or a remark, on standard error, so that standard output can be piped. */
export function remark(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

/** Text or bytes as they are. Waits for a slow reader. False once there is none, as after `head`. */
export const write = (
  data: string | Uint8Array,
  output: NodeJS.WriteStream = process.stdout,
): Promise<boolean> => new Promise((resolve) => output.write(data, (error) => resolve(!error)));
