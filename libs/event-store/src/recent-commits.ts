import type { Message } from '@bufbuild/protobuf';
import { LRUCache } from 'lru-cache';
import type { Kind, ResourceRecord } from '#domain';
import { type Commit, decodeCommit, type LogEntry } from './commit.js';

type Known = { subject: string; data: Uint8Array; commit: Omit<Commit, 'sequence'> };

/** For the whole process, since each of its consumers and projections gets the same messages. */
const known = new LRUCache<string, Known>({
  maxSize: 2 * 1024 * 1024,
  sizeCalculation: ({ data }) => data.length,
});

/** A message begins with its command's id. Its sequence would not do: readers can get it before its writer knows that. */
const keyOf = ({ buffer, byteOffset, length }: Uint8Array): string =>
  Buffer.from(buffer, byteOffset, length).toString('latin1', 0, 68);

/** As `decodeCommit`, but once for all readers of a message. They share its parts, and so must not change them. */
export function sharedCommit<State extends ResourceRecord, Event extends Message>(
  kind: Kind<State, Event>,
  entry: LogEntry,
): Commit<State, Event> {
  const { sequence, subject, data } = entry;
  const earlier = known.get(keyOf(data));
  if (earlier?.subject === subject && Buffer.compare(earlier.data, data) === 0)
    return { ...earlier.commit, sequence } as Commit<State, Event>;
  const commit = decodeCommit(kind, entry);
  // A copy, since the bytes are part of all that one read of the socket brought.
  rememberCommit({ subject, data: Buffer.from(data), commit });
  return commit;
}

export function rememberCommit(message: Known): void {
  known.set(keyOf(message.data), message);
}
