import { access, constants, statfs } from 'node:fs/promises';
import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { hasCode, isSystemError, messageOf, TorporError } from '#errors';
import { WorkerConfig } from '../worker-config.js';

/** Something on this disk that nothing uses, and that the store can give again. */
export type Evictable = {
  /** On the monotonic clock. */
  lastUsed: number;
  /** Takes it out of reach at once, before its first wait. */
  evict(): Promise<void>;
};

const mebibyte = 1024 * 1024;
/** What a start leaves free in any case, for the files of the actors that already run. */
const floorBytes = 16 * mebibyte;
const meterBytes = floorBytes / 4;

/** Keeps room on the worker's disk. */
@Injectable()
export class DiskSpace {
  private evictables: () => Evictable[] = () => [];
  private readonly inTurn = pLimit(1);

  constructor(private readonly config: WorkerConfig) {}

  evictFrom(evictables: () => Evictable[]): void {
    this.evictables = evictables;
  }

  /** Gives what is free in the end. */
  keepHeadroom(): Promise<number> {
    return this.evictUntilFree(this.config.headroomBytes);
  }

  /** Fails with DISK_FULL unless so much can be written. */
  async makeRoom(bytes: number): Promise<void> {
    const needed = bytes + floorBytes;
    if ((await this.freeBytes()) >= needed) return;
    const free = await this.evictUntilFree(needed);
    if (free >= needed) return;
    throw this.full(
      `${Math.ceil(needed / mebibyte)} MiB are needed, and ${Math.floor(free / mebibyte)} are free`,
    );
  }

  /** For writes whose total is not known: call the result before each. */
  meter(): (bytes: number) => Promise<void> {
    let credit = 0;
    return async (bytes) => {
      if (bytes > credit) {
        credit = Math.max(bytes, meterBytes);
        await this.makeRoom(credit);
      }
      credit -= bytes;
    };
  }

  /** Gives the failure back, or one that names this disk as its cause. A full one loses all that it can spare. */
  async explain(error: unknown): Promise<unknown> {
    // Such as a full store.
    if (hasCode(error, 'UNAVAILABLE')) return error;
    try {
      await access(this.config.directory, constants.W_OK);
      if (!(await this.isForLackOfSpace(error))) return error;
      await this.evictUntilFree(Infinity);
      return this.full('a write found no space', error);
    } catch (cause) {
      const message = `the disk of the worker "${this.config.name}" cannot be written (${messageOf(cause)}). Repair it.`;
      return new TorporError({ code: 'UNAVAILABLE', reason: 'DISK_FAILED', message, cause });
    }
  }

  private async isForLackOfSpace(error: unknown): Promise<boolean> {
    if (isSystemError(error, 'ENOSPC', 'EDQUOT')) return true;
    if (/no space left on device|quota exceeded/i.test(messageOf(error))) return true;
    // On a full disk, runsc cannot even log why it failed, and a recursive `mkdir` says ENOENT.
    if (!hasCode(error, 'INTERNAL') && !isSystemError(error, 'ENOENT')) return false;
    const { bavail, bsize, files, ffree } = await statfs(this.config.directory);
    return bavail * bsize < mebibyte || (files > 0 && ffree < 100);
  }

  /** Least recently used first. Gives what is free in the end. */
  private evictUntilFree(bytes: number): Promise<number> {
    return this.inTurn(async () => {
      for (;;) {
        const free = await this.freeBytes();
        if (free >= bytes) return free;
        const [oldest] = this.evictables().sort((left, right) => left.lastUsed - right.lastUsed);
        if (!oldest) return free;
        await oldest.evict();
      }
    });
  }

  async freeBytes(): Promise<number> {
    const { bavail, bsize } = await statfs(this.config.directory);
    return bavail * bsize;
  }

  private full(detail: string, cause?: unknown): TorporError {
    const { name, directory } = this.config;
    const message = `the disk of the worker "${name}" is full (${detail}). Free some space at ${directory}.`;
    return new TorporError({ code: 'UNAVAILABLE', reason: 'DISK_FULL', message, cause });
  }
}
