import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, statfsSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { eventually } from './eventually.js';
import { describeUnless } from './prerequisites.js';
import { temporaryDirectory } from './temporary-directory.js';

const mebibyte = 1024 * 1024;

const canMount = () =>
  spawnSync('unshare', ['--mount', 'mount', '-t', 'tmpfs', 'tmpfs', temporaryDirectory()]).status === 0;

export const describeWithMounts = (name: string, tests: () => void) =>
  describeUnless(canMount() ? undefined : 'only root can mount a file system.', name, tests);

/** A file system in memory, which a test can fill. It is unmounted when the test process ends, at the latest. */
export class SmallDisk {
  private readonly janitor;
  private isReadOnly = false;

  constructor(
    readonly path: string,
    mebibytes: number,
  ) {
    mkdirSync(path, { recursive: true });
    execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${mebibytes}m,mode=700`, 'tmpfs', path]);
    this.janitor = spawn('sh', ['-c', 'read done || while umount --lazy "$0"; do :; done', path], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.janitor.unref();
    (this.janitor.stdin as Socket).unref();
  }

  /** Takes all of the free space but so much. An attempt fails if something else writes meanwhile. */
  fill(leftMebibytes = 0) {
    return eventually(() => {
      const { bavail, bsize } = statfsSync(this.path);
      const bytes = bavail * bsize - leftMebibytes * mebibyte;
      const ballast = join(this.path, `ballast-${process.hrtime.bigint()}`);
      if (bytes > 0) execFileSync('fallocate', ['--length', String(bytes), ballast]);
    });
  }

  /** By a mount on top, since one with a file open for writing cannot be changed. */
  setReadOnly() {
    execFileSync('mount', ['--bind', '-o', 'ro', this.path, this.path]);
    this.isReadOnly = true;
  }

  /** Undoes `fill` and `setReadOnly`. */
  repair() {
    if (this.isReadOnly) execFileSync('umount', ['--lazy', this.path]);
    this.isReadOnly = false;
    for (const name of readdirSync(this.path)) if (name.startsWith('ballast-')) rmSync(join(this.path, name));
  }

  unmount() {
    execFileSync('umount', ['--lazy', this.path]);
    this.janitor.stdin.end('\n');
  }
}
