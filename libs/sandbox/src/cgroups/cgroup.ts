import { mkdir, readFile, rmdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { isSystemError } from '#errors';

/** The directories below which this process may make cgroups. In version 2 they are one and the same. */
export type CgroupHome = { version: 1 | 2; memory: string; cpu: string };

const cpuPeriodMicros = 100_000;
const minCpuQuotaMicros = 1000;
const removeAttempts = 500;

const joinScript = 'while [ "$1" != -- ]; do echo 0 > "$1" || exit; shift; done; shift; exec "$@"';

/** Opens without creating, so that a setting that the kernel lacks shows as ENOENT. */
const set = (directory: string, file: string, value: string | number): Promise<void> =>
  writeFile(join(directory, file), String(value), { flag: 'r+' });

/** The cgroup of one sandbox. */
export class Cgroup {
  private readonly version: 1 | 2;
  private readonly memory: string;
  private readonly cpu: string;
  private readonly directories: string[];

  constructor(home: CgroupHome, id: string) {
    this.version = home.version;
    this.memory = join(home.memory, `torpor-${id}`);
    this.cpu = join(home.cpu, `torpor-${id}`);
    this.directories = [...new Set([this.memory, this.cpu])];
  }

  /** A command that runs the rest of its arguments in the cgroup, so that all they allocate is counted. */
  get wrapper(): string[] {
    // The shell has one thread, and moving a thread spares version 1 a wait of many milliseconds.
    const files = this.directories.map((path) => join(path, this.version === 1 ? 'tasks' : 'cgroup.procs'));
    return ['/bin/sh', '-c', joinScript, 'sh', ...files, '--'];
  }

  async create(): Promise<void> {
    for (const directory of this.directories) await mkdir(directory);
  }

  async limitMemory(bytes: number): Promise<void> {
    const v1 = this.version === 1;
    await set(this.memory, v1 ? 'memory.limit_in_bytes' : 'memory.max', bytes);
    await set(this.memory, v1 ? 'memory.memsw.limit_in_bytes' : 'memory.swap.max', v1 ? bytes : 0).catch(
      (error) => {
        if (!isSystemError(error, 'ENOENT')) throw error;
      },
    );
  }

  /** Undefined lifts the limit. */
  async limitCpu(millis: number | undefined): Promise<void> {
    const quota = millis && Math.max(minCpuQuotaMicros, Math.ceil((millis * cpuPeriodMicros) / 1000));
    if (this.version === 2) return set(this.cpu, 'cpu.max', `${quota ?? 'max'} ${cpuPeriodMicros}`);
    await set(this.cpu, 'cpu.cfs_quota_us', quota ?? -1).catch((error) => {
      // Version 1 refuses a quota above an ancestor's, which then is the tighter limit anyway.
      if (!isSystemError(error, 'EINVAL')) throw error;
    });
  }

  async ranOutOfMemory(): Promise<boolean> {
    const file = join(this.memory, this.version === 1 ? 'memory.oom_control' : 'memory.events');
    return /^oom_kill [1-9]/m.test(await readFile(file, 'utf8').catch(() => ''));
  }

  async remove(): Promise<void> {
    for (const directory of this.directories) {
      for (let attempt = 1; ; attempt++) {
        try {
          await rmdir(directory);
          break;
        } catch (error) {
          if (isSystemError(error, 'ENOENT')) break;
          // Killed processes take a moment to leave.
          if (!isSystemError(error, 'EBUSY') || attempt === removeAttempts) throw error;
          await delay(10);
        }
      }
    }
  }
}
