import { create, fromJson, type JsonObject } from '@bufbuild/protobuf';
import { TimestampSchema } from '@bufbuild/protobuf/wkt';
import { allKinds } from '#domain';
import { TorporError } from '#errors';
import { commitJsonOf, type LogEntry, parseSubject, subjectsMatching, unreadable } from '#event-store';
import { type LoggedEvent, LoggedEventSchema, type ReadEventsRequest } from '#protocol';

export type EventFilter = { subjects: string; eventsIn(entry: LogEntry): LoggedEvent[] };

/** Refuses a kind or type that there is not, which would otherwise look like an empty history. */
export function filterOf(request: ReadEventsRequest): EventFilter {
  const kinds = allKinds.filter(({ name }) => !request.kind || name === request.kind);
  if (kinds.length === 0)
    throw notOneOf(
      'kind',
      request.kind,
      allKinds.map(({ name }) => name),
    );
  const known = kinds.flatMap(({ eventSchemas }) => eventSchemas.map(({ name }) => name));
  const unknown = request.types.find((type) => !known.includes(type));
  if (unknown !== undefined)
    throw notOneOf(`type of ${request.kind ? `${request.kind} ` : ''}event`, unknown, known);
  const isWanted = ({ type }: LoggedEvent): boolean =>
    request.types.length === 0 || request.types.includes(type);
  return { subjects: subjectsMatching(request), eventsIn: (entry) => eventsIn(entry).filter(isWanted) };
}

function eventsIn(entry: LogEntry): LoggedEvent[] {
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

export const notOneOf = (noun: string, given: string, choices: string[]): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'UNKNOWN_NAME',
    message: `${JSON.stringify(given)} is not a ${noun}. Choose from: ${choices.join(', ')}.`,
  });
