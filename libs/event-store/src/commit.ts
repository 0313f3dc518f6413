import { fromJson, type JsonValue, type Message, toJson } from '@bufbuild/protobuf';
import { type Timestamp, TimestampSchema } from '@bufbuild/protobuf/wkt';
import type { Kind, Ref, ResourceRecord } from '#domain';
import { messageOf, TorporError } from '#errors';
import { parseSubject } from './subjects.js';

export const schemaVersion = 1;

/** One message of the log, as it is stored. */
export type LogEntry = { sequence: number; subject: string; data: Uint8Array };

/** All that one command did to one resource. */
export type CommitContent<State extends ResourceRecord = ResourceRecord, Event extends Message = Message> = {
  commandId: string;
  principal: string;
  time: Timestamp;
  traceparent: string;
  uid: string;
  events: Event[];
  state: State | undefined;
  released: string[];
};

export type Commit<
  State extends ResourceRecord = ResourceRecord,
  Event extends Message = Message,
> = CommitContent<State, Event> & { sequence: number; ref: Ref };

/** The JSON form of `torpor.v1.Commit`, written directly to spare each append a detour through Struct. */
export type CommitJson = {
  schemaVersion: number;
  commandId: string;
  principal: string;
  time: JsonValue;
  traceparent?: string;
  uid: string;
  events: { type: string; data: JsonValue }[];
  state?: JsonValue;
  released?: string[];
};

export function encodeCommit<State extends ResourceRecord, Event extends Message>(
  kind: Kind<State, Event>,
  commit: CommitContent<State, Event>,
): Uint8Array {
  const json: CommitJson = {
    schemaVersion,
    commandId: commit.commandId,
    principal: commit.principal,
    time: toJson(TimestampSchema, commit.time),
    traceparent: commit.traceparent || undefined,
    uid: commit.uid,
    events: commit.events.map((event) => {
      const schema = kind.eventSchemas.find(({ typeName }) => typeName === event.$typeName);
      if (!schema) throw new Error(`${event.$typeName} is not an event of a ${kind.name}.`);
      return { type: schema.name, data: toJson(schema, event) };
    }),
    state: commit.state && toJson(kind.stateSchema, commit.state as never),
    released: commit.released.length > 0 ? commit.released : undefined,
  };
  return Buffer.from(JSON.stringify(json));
}

/** Strict: a field or event that this version does not know would be dropped by its next write. */
export function decodeCommit<State extends ResourceRecord, Event extends Message>(
  kind: Kind<State, Event>,
  entry: LogEntry,
): Commit<State, Event> {
  try {
    const json = parse(entry);
    return {
      sequence: entry.sequence,
      ref: parseSubject(entry.subject).ref,
      commandId: json.commandId,
      principal: json.principal,
      time: fromJson(TimestampSchema, json.time),
      traceparent: json.traceparent ?? '',
      uid: json.uid,
      events: json.events.map(({ type, data }) => {
        const schema = kind.eventSchemas.find(({ name }) => name === type);
        if (!schema) throw new Error(`its event ${type} is unknown`);
        return fromJson(schema, data) as Event;
      }),
      state: json.state === undefined ? undefined : fromJson(kind.stateSchema, json.state),
      released: json.released ?? [],
    };
  } catch (cause) {
    throw unreadable(entry, cause);
  }
}

/** For readers that need no kind's rules: the message as it is stored, if its version is known. */
export function commitJsonOf(entry: LogEntry): CommitJson {
  try {
    return parse(entry);
  } catch (cause) {
    throw unreadable(entry, cause);
  }
}

const utf8 = new TextDecoder();

function parse({ data }: LogEntry): CommitJson {
  const json: CommitJson = JSON.parse(utf8.decode(data));
  if (json.schemaVersion !== schemaVersion) throw new Error(`its schema version is ${json.schemaVersion}`);
  if (!Array.isArray(json.events)) throw new Error('it has no events');
  return json;
}

export const unreadable = (entry: LogEntry, cause: unknown): TorporError =>
  new TorporError({
    code: 'DATA_LOSS',
    reason: 'LOG_UNREADABLE',
    message:
      `Cannot read message ${entry.sequence} of the event log, on ${entry.subject}: ${messageOf(cause)}. ` +
      'If a newer Torpor wrote it, run that version.',
    cause,
  });
