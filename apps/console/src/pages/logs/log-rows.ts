import { timestampMs } from '@bufbuild/protobuf/wkt';
import type { LogLine, LogStream } from '#protocol/public';

export type LogRow = {
  key: number;
  timeMs: number;
  container: string;
  stream: LogStream;
  text: string;
  /** The next line of its container and stream continues it. */
  partial: boolean;
  /** If set, this is no line, but marks so much lost output. */
  droppedBytes: number;
};

export const mostRows = 2000;
const longestJoinedText = 16_384;

/** The parts of a line are joined again, unless another line has come between them. */
export function appended(before: LogRow[], lines: LogLine[]): LogRow[] {
  if (lines.length === 0) return before;
  const rows = [...before];
  for (const { time, container, stream, text, partial, droppedBytes } of lines) {
    const last = rows.at(-1);
    const continues =
      last?.partial && last.container === container && last.stream === stream && !droppedBytes;
    if (continues && last.text.length < longestJoinedText) {
      rows[rows.length - 1] = { ...last, text: last.text + text, partial };
      continue;
    }
    const [key, timeMs] = [(last?.key ?? 0) + 1, time ? timestampMs(time) : 0];
    rows.push({ key, timeMs, container, stream, text, partial, droppedBytes: Number(droppedBytes) });
  }
  return rows.slice(-mostRows);
}
