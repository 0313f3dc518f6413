import { chmodSync, closeSync, constants, fstatSync, openSync, type PathLike } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { type ByteString, bytesOf } from './tree-entry.js';

/** Linux's O_PATH, which Node does not name. It needs no permission on the file and opens no device. */
const pathOnly = 0o10000000;

export const isRoot = (): boolean => process.geteuid?.() === 0;

/**
 * Pins one file or directory, never through a link. Node has no openat, so /proc stands in for it:
 * no link swapped into a path can redirect a call, and no path is too long for one.
 */
export class Handle {
  private readonly descriptor: number;
  private modeToRestore?: number;
  readonly path: string;

  private constructor(location: PathLike, flags: number) {
    this.descriptor = openSync(location, pathOnly | constants.O_NOFOLLOW | flags);
    this.path = `/proc/self/fd/${this.descriptor}`;
  }

  static directory(location: PathLike): Handle {
    return new Handle(location, constants.O_DIRECTORY);
  }

  static file(location: PathLike): Handle {
    return new Handle(location, 0);
  }

  /** Lends the owner the permission `bits` until `close`. Closes if it fails. */
  grant(bits: number): this {
    if (isRoot()) return this;
    try {
      const { mode, uid } = fstatSync(this.descriptor);
      if ((mode & bits) !== bits && uid === process.geteuid?.()) {
        chmodSync(this.path, (mode & 0o7777) | bits);
        this.modeToRestore = mode & 0o7777;
      }
      return this;
    } catch (error) {
      this.close();
      throw error;
    }
  }

  child(name: ByteString): Buffer {
    return bytesOf(`${this.path}/${name}`);
  }

  async names(): Promise<ByteString[]> {
    return (await readdir(this.path, 'latin1')).sort();
  }

  close(): void {
    try {
      if (this.modeToRestore !== undefined) chmodSync(this.path, this.modeToRestore);
    } finally {
      closeSync(this.descriptor);
    }
  }
}
