import type { Readable } from 'node:stream';

export type StoredObject = { key: string; size: number };

/** `end` is exclusive. */
export type ByteRange = { start: number; end: number };

/**
 * Immutable objects under slash-separated keys. A missing object is a TorporError with the reason
 * OBJECT_NOT_FOUND; a store that cannot be reached or written is one with the code UNAVAILABLE.
 */
export interface ObjectStore {
  /** Resolves once the whole object is durable. A write that fails or is cut short is never readable. */
  put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>): Promise<void>;

  get(key: string, range?: ByteRange): Promise<Readable>;

  /** Undefined when there is no such object. */
  size(key: string): Promise<number | undefined>;

  /** Everything under a prefix that is empty or ends in a slash, remains of unfinished writes included. */
  list(prefix: string): AsyncIterable<StoredObject>;

  /** Takes keys as `list` gives them. A missing one is no error. */
  delete(keys: readonly string[]): Promise<void>;
}
