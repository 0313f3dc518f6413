import { renameSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { removeTree } from '#file-trees';
import { Cgroup, type CgroupHome } from '../cgroups/cgroup.js';
import type { Limits } from '../driver.js';
import { type HostProcess, killAll } from './host/host-processes.js';
import { runscRoot } from './runsc.js';

const cgroupFile = 'cgroup.json';

/** All that a sandbox occupies on the host. Its directory is made first and removed last. */
export class Footprint {
  directory: string;
  cgroup?: Cgroup;
  /** gVisor's kernel. */
  kernel?: HostProcess;

  constructor(
    parent: string,
    readonly id: string,
  ) {
    this.directory = join(parent, id);
  }

  static async leftBehind(parent: string, id: string): Promise<Footprint> {
    const footprint = new Footprint(parent, id);
    // The record is whole before the cgroup exists, so without a readable one there is none.
    footprint.cgroup = await readFile(join(footprint.directory, cgroupFile), 'utf8')
      .then((text) => new Cgroup(JSON.parse(text), id))
      .catch(() => undefined);
    return footprint;
  }

  /** The CPU limit is left for later. */
  async create(cgroupHome: CgroupHome | undefined, { memoryBytes, cpuMillis }: Limits): Promise<void> {
    await mkdir(this.directory, { recursive: true });
    if (!cgroupHome || !(memoryBytes || cpuMillis)) return;
    await writeFile(join(this.directory, cgroupFile), JSON.stringify(cgroupHome));
    this.cgroup = new Cgroup(cgroupHome, this.id);
    await this.cgroup.create();
    if (memoryBytes) await this.cgroup.limitMemory(memoryBytes);
  }

  /** Its processes know their files by descriptors and relative paths, and go on undisturbed. */
  moveTo(parent: string): void {
    renameSync(this.directory, join(parent, this.id));
    this.directory = join(parent, this.id);
  }

  /** Does not ask runsc, which may be the very thing that hangs. */
  kill(): Promise<void> {
    return killAll(`--root=${runscRoot(this.id)}`, this.kernel ? [this.kernel] : []);
  }

  async remove(): Promise<void> {
    await this.kill();
    await this.cgroup?.remove();
    await removeTree(this.directory);
  }
}
