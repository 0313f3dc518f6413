import { TorporError } from '#errors';

/** Bytes held one to a character (Latin-1), since a file name need not be UTF-8. */
export type ByteString = string;

export type Attributes = {
  mode: number;
  uid: number;
  gid: number;
  /** Microseconds since 1970. */
  mtime: number;
};

/** `path` is relative to the root of the tree, whose own path is empty. */
export type TreeEntry = { path: ByteString } & (
  | ({ type: 'directory' } & Attributes)
  | ({ type: 'file'; size: number } & Attributes)
  | ({ type: 'symlink'; target: ByteString } & Attributes)
  | ({ type: 'fifo' } & Attributes)
  | { type: 'hardlink'; target: ByteString }
);

/** A run of a file's bytes. What no extent covers is zero. */
export type Extent = { offset: number; data: Buffer };

export const bytesOf = (text: ByteString): Buffer => Buffer.from(text, 'latin1');

export const maxPathBytes = 8192;

export const isTreePath = (path: ByteString): boolean =>
  path.length <= maxPathBytes && !/[\0\u0100-\uffff]|(^|\/)\.{0,2}(\/|$)/.test(path);

export const quotePath = (path: ByteString): string => JSON.stringify(bytesOf(path.slice(0, 200)).toString());

export const invalidEntry = (path: ByteString, cause?: unknown): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_TREE_ENTRY',
    message: `${quotePath(path)} has no place in its tree: each entry is made once, in a directory made before it.`,
    cause,
  });
