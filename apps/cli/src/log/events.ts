import { type JsonObject, toJson, toJsonString } from '@bufbuild/protobuf';
import { timestampDate } from '@bufbuild/protobuf/wkt';
import { type HistoryGap, type LoggedEvent, LoggedEventSchema } from '#sdk';
import { badInput } from '../bad-input.js';
import { parseRef } from '../commands/names.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { printDocument } from '../output/resources.js';
import { remark } from '../output/terminal.js';
import { resumingEvents } from './event-stream.js';
import { EventTable } from './event-table.js';
import { parseSince } from './since.js';

type EventFlags = Flags & { type?: string[]; since?: string; follow?: boolean };

/** Takes the nouns of the other commands too: actors, actor-template. */
const kindOf = (noun: string): string => noun.replace(/s$/, '').replace(/^actor-?template$/, 'template');

/** Waits for a slow reader. False once there is none, as when `head` has seen enough. */
const write = (text: string): Promise<boolean> =>
  new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));

function printerFor(format: 'json' | 'yaml' | undefined): (events: LoggedEvent[]) => Promise<boolean> {
  const table = new EventTable();
  if (!format) return (events) => write(table.format(events));
  if (format === 'json')
    return (events) => write(events.map((event) => `${toJsonString(LoggedEventSchema, event)}\n`).join(''));
  return async (events) => {
    for (const event of events) {
      if (!(await write('---\n'))) return false;
      await printDocument(toJson(LoggedEventSchema, event) as JsonObject, format);
    }
    return true;
  };
}

function tellOfGap({ throughSequence, throughTime }: HistoryGap): void {
  const time = throughTime && timestampDate(throughTime).toISOString();
  remark(`History up to ${time} (sequence ${throughSequence}) is no longer kept. Showing what follows.`);
}

export const events = run<EventFlags>(async (session, [noun = '', target]) => {
  const { flags } = session;
  const ref = target === undefined ? { atespace: flags.atespace } : parseRef(target, flags.atespace);
  if (flags.atespace && ref.atespace !== flags.atespace)
    throw badInput(`"${target}" and -a ${flags.atespace} name different atespaces. Leave one out.`);
  if (noun.includes('/')) throw badInput(`Name the kind first, as in: torpor events actor ${noun}`);
  const start = flags.since === undefined ? undefined : parseSince(flags.since);
  const request = { kind: kindOf(noun), ...ref, types: flags.type, start, follow: flags.follow };

  const print = printerFor(session.format);
  let found = false;
  for await (const { events, gap } of resumingEvents(session.client, request, flags.timeout)) {
    if (gap) tellOfGap(gap);
    if (events.length === 0) continue;
    found = true;
    if (!(await print(events))) return;
  }
  if (!found && !session.format) remark('No events found.');
});
