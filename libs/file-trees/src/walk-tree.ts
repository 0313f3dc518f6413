import { type BigIntStats, constants, lstatSync, openSync, readlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { isSystemError, TorporError } from '#errors';
import { Handle, isRoot } from './handle.js';
import { pacer } from './pacer.js';
import { type Attributes, type ByteString, maxPathBytes, quotePath, type TreeEntry } from './tree-entry.js';

export type Visit = {
  entry: TreeEntry;
  /** Opens a file or directory for reading. Valid until the walk moves on. */
  open(): number;
};

type Level = { handle: Handle; prefix: ByteString; names?: Iterator<ByteString, undefined> };

/**
 * Yields each directory, the root first, before its children, in byte order. Follows no link, and leaves
 * out sockets and devices. What its owner may not read is made readable meanwhile. `includes` picks the paths
 * below the root to look at.
 */
export async function* walkTree(
  root: string,
  signal?: AbortSignal,
  includes: (path: ByteString) => boolean = () => true,
): AsyncGenerator<Visit> {
  const pace = pacer(signal);
  const firstPaths = new Map<string, ByteString>();
  const levels: Level[] = [];

  function visit(path: ByteString, location: Buffer): Visit | undefined {
    if (path.length > maxPathBytes) throw pathTooLong(path);
    const stats = lstatSync(location, { bigint: true });
    const entry = path === '' ? directoryEntry(path, stats) : entryOf(path, location, stats, firstPaths);
    if (entry?.type === 'directory') {
      levels.push({ handle: Handle.directory(location).grant(0o500), prefix: path && `${path}/` });
    }
    return entry && { entry, open: () => openForReading(location) };
  }

  const endTurn = await takeTurn(resolve(root));
  try {
    const top = visit('', Buffer.from(resolve(root)));
    if (top) yield top;
    for (let level = levels.at(-1); level; level = levels.at(-1)) {
      await pace();
      level.names ??= (await level.handle.names()).values();
      const name = level.names.next().value;
      if (name === undefined) {
        levels.pop()?.handle.close();
        continue;
      }
      if (!includes(level.prefix + name)) continue;
      const next = visit(level.prefix + name, level.handle.child(name));
      if (next) yield next;
    }
  } finally {
    endTurn();
    for (const { handle } of levels.reverse()) handle.close();
  }
}

const turns = new Map<string, Promise<void>>();

/** An ordinary user's walks of one tree take turns, or one would record the modes that another lent. */
async function takeTurn(root: string): Promise<() => void> {
  if (isRoot()) return () => {};
  while (turns.has(root)) await turns.get(root);
  let release: () => void;
  turns.set(
    root,
    new Promise((done) => {
      release = done;
    }),
  );
  return () => {
    turns.delete(root);
    release();
  };
}

export function attributesOf({ mode, uid, gid, mtimeNs }: BigIntStats): Attributes {
  const limit = Number.MAX_SAFE_INTEGER;
  const mtime = Math.max(-limit, Math.min(limit, Number(mtimeNs / 1000n)));
  return { mode: Number(mode) & 0o7777, uid: Number(uid), gid: Number(gid), mtime };
}

const directoryEntry = (path: ByteString, stats: BigIntStats): TreeEntry => ({
  type: 'directory',
  path,
  ...attributesOf(stats),
});

function entryOf(
  path: ByteString,
  location: Buffer,
  stats: BigIntStats,
  firstPaths: Map<string, ByteString>,
): TreeEntry | undefined {
  if (stats.isDirectory()) return directoryEntry(path, stats);
  if (!stats.isFile() && !stats.isSymbolicLink() && !stats.isFIFO()) return undefined;
  if (stats.nlink > 1n) {
    const inode = `${stats.dev}:${stats.ino}`;
    const target = firstPaths.get(inode);
    if (target !== undefined) return { type: 'hardlink', path, target };
    firstPaths.set(inode, path);
  }
  const attributes = attributesOf(stats);
  if (stats.isFile()) return { type: 'file', path, size: Number(stats.size), ...attributes };
  if (stats.isFIFO()) return { type: 'fifo', path, ...attributes };
  return { type: 'symlink', path, target: readlinkSync(location, 'latin1'), ...attributes };
}

function openForReading(location: Buffer): number {
  const flags = constants.O_RDONLY | constants.O_NONBLOCK;
  try {
    return openSync(location, flags | constants.O_NOFOLLOW);
  } catch (error) {
    if (!isSystemError(error, 'EACCES')) throw error;
    const handle = Handle.file(location).grant(0o400);
    try {
      return openSync(handle.path, flags);
    } finally {
      handle.close();
    }
  }
}

const pathTooLong = (path: ByteString): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'PATH_TOO_LONG',
    message: `The path that starts ${quotePath(path)} is longer than ${maxPathBytes} bytes. Move or remove it.`,
  });
