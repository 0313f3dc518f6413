import { timestampDate } from '@bufbuild/protobuf/wkt';
import type { LogLine } from '#protocol';
import { harmless } from '../output/terminal.js';

export type LineStyle = { timestamps?: boolean; containers?: boolean; forTerminal?: boolean };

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
