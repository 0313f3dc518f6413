import { stripVTControlCharacters } from 'node:util';

/** One line that cannot move the cursor, recolour the terminal or reorder the text around it. */
export const printable = (text: string): string =>
  stripVTControlCharacters(text)
    .replace(/\s*[\t\n\r\u2028\u2029]\s*/g, ' ')
    .replace(/[\p{Cc}\p{Bidi_Control}]/gu, '');

const escapeCharacter = '\x1b';
const colour = new RegExp(`(${escapeCharacter}\\[[0-9;:]{0,64}m)`);

/** A line of an actor's output, with its tabs and colours. Nothing else can move the cursor or speak to the terminal. */
export function harmless(text: string): string {
  const parts = text.split(colour).map((part, index) =>
    index % 2 === 1
      ? part
      : stripVTControlCharacters(part)
          .replace(/\r+(?=[^\r])/g, ' ')
          .replace(/(?!\t)[\p{Cc}\p{Bidi_Control}]/gu, ''),
  );
  return parts.join('') + (parts.length > 1 ? `${escapeCharacter}[0m` : '');
}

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
