import { randomBytes } from 'node:crypto';
import type { Dirent, Stats } from 'node:fs';
import { type FileHandle, link, lstat, mkdir, open, readdir, rename, rmdir, unlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { endsWithin } from '#concurrency';
import { isSystemError, messageOf, TorporError } from '#errors';
import { syncDirectory } from '#file-trees';
import { fileCall } from './file-call.js';
import { checkKey, checkPrefix, checkWritableKey, isPartial, objectNotFound, partialPrefix } from './keys.js';
import type { ByteRange, ObjectBody, ObjectStore, PutOptions, StoredObject } from './object-store.js';
import { defaultTimeoutMs } from './store-url.js';

const createAttempts = 20;
const readBytes = 1024 * 1024;
/** So that no single sync of a large object outlasts the timeout. */
const syncBytes = 128 * 1024 * 1024;
const cleanUpMs = 5000;

function ignoreAbsent(error: unknown): undefined {
  if (!isSystemError(error, 'ENOENT', 'ENOTDIR')) throw error;
}

/** Each object is a file. Any number of processes may share the directory. */
export class DirectoryStore implements ObjectStore {
  private readonly root: string;

  constructor(
    root: string,
    private readonly timeoutMs = defaultTimeoutMs,
  ) {
    this.root = resolve(root);
  }

  async put(key: string, body: ObjectBody, { ifAbsent }: PutOptions = {}): Promise<void> {
    checkWritableKey(key);
    const path = this.pathOf(key);
    const partial = join(dirname(path), partialPrefix + randomBytes(8).toString('hex'));
    const action = `write "${key}"`;
    const abandon = (file: FileHandle): Promise<void> => file.close().then(() => this.remove(partial));
    const file = await this.step(action, () => createWithParents(partial), abandon);
    try {
      await this.fill(action, file, body);
      await this.step(action, () => file.close());
      await this.step(action, () => (ifAbsent ? renameIfAbsent(partial, path) : rename(partial, path)));
    } catch (error) {
      // What cannot be removed now is listed, and so collected later.
      await endsWithin(
        abandon(file).catch(() => {}),
        cleanUpMs,
      );
      throw error;
    }
    await this.settle(key);
  }

  /** Syncs every directory above it, because another process may have made one and not synced it yet. */
  async settle(key: string): Promise<void> {
    for (let directory = this.pathOf(key); directory !== this.root; ) {
      directory = dirname(directory);
      await this.step(`write "${key}"`, () => syncDirectory(directory).catch(ignoreAbsent));
    }
    // For a store that made its own directory. One that was given it may have no rights above it.
    await this.step(`write "${key}"`, () => syncDirectory(dirname(this.root)).catch(() => {}));
  }

  async get(key: string, range?: ByteRange): Promise<Readable> {
    const size = await this.size(key);
    if (size === undefined) throw objectNotFound(key);
    const { start, end } = range ?? { start: 0, end: Infinity };
    if (end <= start) return Readable.from([]);
    const action = `read "${key}"`;
    const file = await this.step(
      action,
      () => open(this.pathOf(key)).catch(ignoreAbsent),
      (late) => late?.close(),
    );
    if (!file) throw objectNotFound(key);
    const pieces = this.read(action, file, { start, end: Math.min(end, size) });
    return Readable.from(pieces, { objectMode: false }).on('close', () => file.close().catch(() => {}));
  }

  async size(key: string): Promise<number | undefined> {
    checkKey(key);
    return isPartial(key) ? undefined : this.fileSize(key);
  }

  async *list(prefix: string): AsyncIterable<StoredObject> {
    checkPrefix(prefix);
    const entries: Dirent[] | undefined = await this.step(`list "${prefix}"`, () =>
      readdir(join(this.root, prefix), { withFileTypes: true }).catch(ignoreAbsent),
    );
    for (const entry of entries ?? []) {
      const key = prefix + entry.name;
      if (entry.isDirectory()) {
        yield* this.list(`${key}/`);
      } else {
        const size = await this.fileSize(key);
        if (size !== undefined) yield { key, size };
      }
    }
  }

  async delete(keys: readonly string[]): Promise<void> {
    keys.forEach(checkKey);
    for (const key of keys) await this.step(`delete "${key}"`, () => this.remove(this.pathOf(key)));
  }

  private pathOf(key: string): string {
    checkKey(key);
    return join(this.root, key);
  }

  private async fill(action: string, file: FileHandle, body: ObjectBody): Promise<void> {
    let unsynced = 0;
    for await (const piece of body instanceof Uint8Array ? [body] : body) {
      await this.step(action, () => file.writeFile(piece));
      unsynced += piece.length;
      if (unsynced < syncBytes) continue;
      await this.step(action, () => file.datasync());
      unsynced = 0;
    }
    await this.step(action, () => file.sync());
  }

  private async *read(action: string, file: FileHandle, { start, end }: ByteRange): AsyncGenerator<Buffer> {
    for (let position = start; position < end; ) {
      const buffer = Buffer.allocUnsafe(Math.min(readBytes, end - position));
      const { bytesRead } = await this.step(action, () => file.read({ buffer, position }));
      if (bytesRead === 0) return;
      position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  }

  private async fileSize(key: string): Promise<number | undefined> {
    const stats: Stats | undefined = await this.step(`read "${key}"`, () =>
      lstat(join(this.root, key)).catch(ignoreAbsent),
    );
    return stats?.isFile() ? stats.size : undefined;
  }

  private async remove(path: string): Promise<void> {
    await unlink(path).catch((error) => isSystemError(error, 'EISDIR') || ignoreAbsent(error));
    for (let directory = dirname(path); directory !== this.root; directory = dirname(directory)) {
      try {
        await rmdir(directory);
      } catch (error) {
        if (!isSystemError(error, 'ENOENT')) return;
      }
    }
  }

  private async step<T>(
    action: string,
    call: () => Promise<T>,
    undo?: (late: T) => Promise<unknown> | undefined,
  ): Promise<T> {
    try {
      return await fileCall(call, this.timeoutMs, undo);
    } catch (cause) {
      throw new TorporError({
        code: 'UNAVAILABLE',
        reason: 'STORE_UNAVAILABLE',
        message:
          `Cannot ${action} in the store at ${this.root}: ${messageOf(cause)}. ` +
          'Check its mount, disk space and permissions.',
        cause,
      });
    }
  }
}

/** Tries again when a delete elsewhere takes the still empty directory away. */
async function createWithParents(path: string): Promise<FileHandle> {
  for (let attempt = 1; ; attempt++) {
    try {
      await makeDirectories(dirname(path));
      return await open(path, 'wx', 0o600);
    } catch (error) {
      if (!isSystemError(error, 'ENOENT', 'ENOTDIR') || attempt === createAttempts) throw error;
    }
  }
}

/** Node's own recursive `mkdir` reports a read-only or full disk as ENOENT. */
async function makeDirectories(directory: string): Promise<void> {
  const make = (): Promise<void> =>
    mkdir(directory, 0o700).catch((error) => {
      if (!isSystemError(error, 'EEXIST')) throw error;
    });
  await make().catch(async (error) => {
    if (!isSystemError(error, 'ENOENT')) throw error;
    await makeDirectories(dirname(directory));
    await make();
  });
}

async function renameIfAbsent(from: string, to: string): Promise<void> {
  await link(from, to).catch((error) => {
    if (!isSystemError(error, 'EEXIST')) throw error;
  });
  await unlink(from).catch(ignoreAbsent);
}
