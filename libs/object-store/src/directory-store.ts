import { randomBytes } from 'node:crypto';
import type { Dirent, Stats } from 'node:fs';
import { type FileHandle, link, lstat, mkdir, open, readdir, rename, rmdir, unlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { isSystemError, messageOf, TorporError } from '#errors';
import { checkKey, checkPrefix, checkWritableKey, isPartial, objectNotFound, partialPrefix } from './keys.js';
import type { ByteRange, ObjectBody, ObjectStore, PutOptions, StoredObject } from './object-store.js';

const createAttempts = 20;
const readBytes = 1024 * 1024;

function ignoreAbsent(error: unknown): undefined {
  if (!isSystemError(error, 'ENOENT', 'ENOTDIR')) throw error;
}

/** Each object is a file. Any number of processes may share the directory. */
export class DirectoryStore implements ObjectStore {
  private readonly root: string;

  constructor(root: string) {
    this.root = resolve(root);
  }

  async put(key: string, body: ObjectBody, { ifAbsent }: PutOptions = {}): Promise<void> {
    checkWritableKey(key);
    const path = this.pathOf(key);
    const partial = join(dirname(path), partialPrefix + randomBytes(8).toString('hex'));
    const writing = <T>(step: Promise<T>): Promise<T> => this.explained(`write "${key}"`, step);
    try {
      const file = await writing(createWithParents(partial));
      try {
        for await (const piece of body instanceof Uint8Array ? [body] : body) {
          await writing(file.writeFile(piece));
        }
        await writing(file.sync());
      } finally {
        await writing(file.close());
      }
      await writing(ifAbsent ? renameIfAbsent(partial, path) : rename(partial, path));
    } catch (error) {
      // What cannot be removed now is listed, and so collected later.
      await this.remove(partial).catch(() => {});
      throw error;
    }
    await writing(this.syncParents(path));
  }

  async get(key: string, range?: ByteRange): Promise<Readable> {
    if ((await this.size(key)) === undefined) throw objectNotFound(key);
    if (range && range.end <= range.start) return Readable.from([]);
    const file = await this.explained(`read "${key}"`, open(this.pathOf(key)).catch(ignoreAbsent));
    if (!file) throw objectNotFound(key);
    return file.createReadStream({
      highWaterMark: readBytes,
      ...(range && { start: range.start, end: range.end - 1 }),
    });
  }

  async size(key: string): Promise<number | undefined> {
    checkKey(key);
    return isPartial(key) ? undefined : this.fileSize(key);
  }

  async *list(prefix: string): AsyncIterable<StoredObject> {
    checkPrefix(prefix);
    const entries: Dirent[] | undefined = await this.explained(
      `list "${prefix}"`,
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
    for (const key of keys) await this.explained(`delete "${key}"`, this.remove(this.pathOf(key)));
  }

  private pathOf(key: string): string {
    checkKey(key);
    return join(this.root, key);
  }

  private async fileSize(key: string): Promise<number | undefined> {
    const stats: Stats | undefined = await this.explained(
      `read "${key}"`,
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

  /** All of them, because another process may have made one and not synced it yet. */
  private async syncParents(path: string): Promise<void> {
    for (let directory = dirname(path); ; directory = dirname(directory)) {
      const handle = await open(directory).catch(ignoreAbsent);
      await handle?.sync().finally(() => handle.close());
      if (directory === this.root) return;
    }
  }

  private async explained<T>(action: string, step: Promise<T>): Promise<T> {
    try {
      return await step;
    } catch (cause) {
      throw new TorporError({
        code: 'UNAVAILABLE',
        reason: 'STORE_UNAVAILABLE',
        message:
          `Cannot ${action} in the store at ${this.root}: ${messageOf(cause)}. ` +
          'Check its disk space and permissions.',
        cause,
      });
    }
  }
}

/** Tries again when a delete elsewhere takes the still empty directory away. */
async function createWithParents(path: string): Promise<FileHandle> {
  for (let attempt = 1; ; attempt++) {
    try {
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      return await open(path, 'wx', 0o600);
    } catch (error) {
      if (!isSystemError(error, 'ENOENT', 'ENOTDIR') || attempt === createAttempts) throw error;
    }
  }
}

async function renameIfAbsent(from: string, to: string): Promise<void> {
  await link(from, to).catch((error) => {
    if (!isSystemError(error, 'EEXIST')) throw error;
  });
  await unlink(from).catch(ignoreAbsent);
}
