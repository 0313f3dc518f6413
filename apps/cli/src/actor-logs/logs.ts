import { toJsonString } from '@bufbuild/protobuf';
import { type LogLine, LogLineSchema, LogStream, type ReadActorLogsResponse } from '#sdk';
import { targetOf } from '../commands/names.js';
import { resuming } from '../commands/resuming.js';
import { type Action, run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { momentOf } from '../flags/moments.js';
import { escapeControls, remark, write } from '../output/terminal.js';
import { formatBytes } from '../output/units.js';
import { LinePrinter } from './line-printer.js';

type LogFlags = Flags & {
  container?: string;
  stream?: keyof typeof streams;
  follow?: boolean;
  tail?: number;
  since?: string;
  until?: string;
  timestamps?: boolean;
};

const streams = { stdout: LogStream.STDOUT, stderr: LogStream.STDERR };

/** JSON on one line is YAML too. */
const documentOf = (line: LogLine, format: 'json' | 'yaml'): string =>
  `${format === 'yaml' ? '--- ' : ''}${escapeControls(toJsonString(LogLineSchema, line))}\n`;

/** False once nobody reads. */
async function printLines(lines: LogLine[], printer: LinePrinter): Promise<boolean> {
  let text = '';
  for (const line of lines) {
    text += line.droppedBytes ? printer.endLine() : printer.format(line);
    if (!line.droppedBytes) continue;
    if (!(await write(text))) return false;
    text = '';
    remark(`[${formatBytes(Number(line.droppedBytes))} bytes were dropped here, since they came too fast.]`);
  }
  return write(text);
}

export const logsOf = (source: 'actor' | 'actorTemplate', noun: string): Action =>
  run<LogFlags>(async (session, [name = '']) => {
    const { flags, format } = session;
    const { container, follow, tail, timestamps } = flags;
    const request = {
      source: { case: source, value: targetOf({ noun, scoped: true }, name, flags.atespace) },
      container,
      stream: flags.stream && streams[flags.stream],
      tail,
      sinceTime: momentOf('--since', flags.since),
      untilTime: momentOf('--until', flags.until),
      follow,
    };
    const responses = resuming<ReadActorLogsResponse>(session, (cursor, signal) =>
      session.client.actorLogs.readActorLogs({ ...request, cursor }, { signal }),
    );
    const forTerminal = process.stdout.isTTY;
    let printer: LinePrinter | undefined;
    for await (const { lines, trimmed, containers } of responses) {
      printer ??= new LinePrinter({
        timestamps,
        forTerminal,
        containers: !container && containers.length > 1,
      });
      if (trimmed) remark('[Earlier output is no longer kept.]');
      const isRead = format
        ? await write(lines.map((line) => documentOf(line, format)).join(''))
        : await printLines(lines, printer);
      if (!isRead) return;
    }
    if (forTerminal && printer) await write(printer.endLine());
    if (follow && !request.untilTime) remark(`The ${noun} ${name} was deleted.`);
  });
