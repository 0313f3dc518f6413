import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Cgroup, type CgroupHome } from '../cgroups/cgroup.js';
import { type HostProcess, killAll } from './host-processes.js';
import { runscRoot } from './runsc.js';

const cgroupFile = 'cgroup.json';

/** All that a sandbox occupies on the host. Its directory is made first and removed last. */
export class Footprint {
  readonly directory: string;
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

  async create(cgroupHome: CgroupHome | undefined): Promise<void> {
    await mkdir(this.directory, { recursive: true });
    if (!cgroupHome) return;
    await writeFile(join(this.directory, cgroupFile), JSON.stringify(cgroupHome));
    this.cgroup = new Cgroup(cgroupHome, this.id);
    await this.cgroup.create();
  }

  /** Does not ask runsc, which may be the very thing that hangs. */
  kill(): Promise<void> {
    return killAll(`--root=${runscRoot(this.id)}`, this.kernel ? [this.kernel] : []);
  }

  async remove(): Promise<void> {
    await this.kill();
    await this.cgroup?.remove();
    await rm(this.directory, { recursive: true, force: true });
  }
}
