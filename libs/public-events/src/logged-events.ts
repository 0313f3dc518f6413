import { create, fromJson, type JsonObject } from '@bufbuild/protobuf';
import { TimestampSchema } from '@bufbuild/protobuf/wkt';
import { commitJsonOf, type LogEntry, parseSubject, unreadable } from '#event-store';
import { type LoggedEvent, LoggedEventSchema } from '#protocol';

export function eventsIn(entry: LogEntry): LoggedEvent[] {
  const { events, time, uid, principal, commandId, traceparent } = commitJsonOf(entry);
  const { kind, ref } = parseSubject(entry.subject);
  const shared = { sequence: BigInt(entry.sequence), kind, ...ref, uid, principal, commandId, traceparent };
  try {
    return events.map(({ type, data }) =>
      create(LoggedEventSchema, {
        ...shared,
        time: fromJson(TimestampSchema, time),
        type,
        data: data as JsonObject,
      }),
    );
  } catch (cause) {
    throw unreadable(entry, cause);
  }
}
