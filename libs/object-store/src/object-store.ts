import type { Readable } from 'node:stream';

export type StoredObject = { key: string; size: number };

/** `end` is exclusive. What lies past the end of the object is left out. */
export type ByteRange = { start: number; end: number };

export type ObjectBody = Uint8Array | AsyncIterable<Uint8Array>;

export type PutOptions = {
  /** Keep the object that is already there, if any: of several writers at once, the first wins. */
  ifAbsent?: boolean;
};

/**
 * Immutable objects under slash-separated keys. A missing object is a TorporError with the reason
 * OBJECT_NOT_FOUND; a store that cannot be reached or written, or stays silent for its timeout, is one
 * with the code UNAVAILABLE.
 */
export interface ObjectStore {
  /**
   * Resolves once the whole object is durable. A write that fails or is cut short is never readable.
   * An error of the body is passed on as it is.
   */
  put(key: string, body: ObjectBody, options?: PutOptions): Promise<void>;

  /**
   * Makes an object durable whose writer may have died just short of that. Call it before relying on one
   * that is found in place. Absent where nothing can be read before it is durable.
   */
  settle?(key: string): Promise<void>;

  get(key: string, range?: ByteRange): Promise<Readable>;

  /** Undefined when there is no such object. */
  size(key: string): Promise<number | undefined>;

  /** Everything under a prefix that is empty or ends in a slash, remains of unfinished writes included. */
  list(prefix: string): AsyncIterable<StoredObject>;

  /** Takes keys as `list` gives them. A missing one is no error. */
  delete(keys: readonly string[]): Promise<void>;
}
