import { timestampDate } from '@bufbuild/protobuf/wkt';
import { type HistoryGap, LoggedEventSchema, type ReadEventsResponse } from '#sdk';
import { resuming } from '../commands/resuming.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { parseSince } from '../flags/moments.js';
import { remark } from '../output/terminal.js';
import { eventColumns } from './event-table.js';
import { kindOf, placeOf } from './filter.js';
import { streamPrinter } from './stream-printer.js';

type EventFlags = Flags & { type?: string[]; since?: string; follow?: boolean };

function tellOfGap({ throughSequence, throughTime }: HistoryGap): void {
  const time = throughTime && timestampDate(throughTime).toISOString();
  remark(`History up to ${time} (sequence ${throughSequence}) is no longer kept. Showing what follows.`);
}

export const events = run<EventFlags>(async (session, args) => {
  const { atespace, type: types, since, follow } = session.flags;
  const request = { kind: kindOf(args[0] ?? ''), ...placeOf('events', args, atespace), types, follow };
  const withMembers = request.kind === 'stack' && Boolean(request.atespace && request.name);
  const first = since === undefined ? undefined : parseSince(since);
  const open = (cursor: bigint | undefined, signal: AbortSignal): AsyncIterable<ReadEventsResponse> => {
    const start = cursor === undefined ? first : { case: 'afterSequence' as const, value: cursor };
    return session.client.log.readEvents({ ...request, withMembers, start }, { signal });
  };

  const print = streamPrinter(LoggedEventSchema, eventColumns, session.format);
  let found = false;
  for await (const { events, gap } of resuming(
    session,
    open,
    (cursor) => `Lost the stream after sequence ${cursor}`,
  )) {
    if (gap) tellOfGap(gap);
    if (events.length === 0) continue;
    found = true;
    if (!(await print(events))) return;
  }
  if (!found && !session.format) remark('No events found.');
});
