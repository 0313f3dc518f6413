import { stripVTControlCharacters } from 'node:util';
import { timestampDate } from '@bufbuild/protobuf/wkt';
import type { LogLine } from '#protocol';

export type LineStyle = { timestamps?: boolean; containers?: boolean; forTerminal?: boolean };

const escapeCharacter = '\x1b';
const colour = new RegExp(`(${escapeCharacter}\\[[0-9;:]{0,64}m)`);

/** Keeps colours, up to the end of the line. Nothing else can move the cursor or speak to the terminal. */
function harmless(text: string): string {
  const parts = text.split(colour).map((part, index) =>
    index % 2 === 1
      ? part
      : stripVTControlCharacters(part)
          .replace(/\r+(?=[^\r])/g, ' ')
          .replace(/(?!\t)[\p{Cc}\p{Bidi_Control}]/gu, ''),
  );
  return parts.join('') + (parts.length > 1 ? `${escapeCharacter}[0m` : '');
}

/** Turns lines into text. The parts of a line are joined again, unless another line has come between them. */
export class LinePrinter {
  /** The container and stream whose line has yet to end. */
  private open: string | undefined;

  constructor(private readonly style: LineStyle) {}

  format({ time, container, stream, text, partial }: LogLine): string {
    const { timestamps, containers, forTerminal } = this.style;
    const source = `${stream} ${container}`;
    const stamp = timestamps && time ? `${timestampDate(time).toISOString()} ` : '';
    const prefix = stamp + (containers ? `[${container}] ` : '');
    const [before, line] = this.open === source ? ['', text] : [this.endLine(), prefix + text];
    this.open = partial ? source : undefined;
    return before + (forTerminal ? harmless(line) : line) + (partial ? '' : '\n');
  }

  endLine(): string {
    const ending = this.open === undefined ? '' : '\n';
    this.open = undefined;
    return ending;
  }
}
