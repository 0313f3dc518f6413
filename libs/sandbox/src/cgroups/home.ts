import { randomUUID } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { messageOf } from '#errors';
import { Cgroup, type CgroupHome } from './cgroup.js';

/** In version 2 a cgroup with processes cannot limit its children, so the processes live in this leaf. */
const supervisorLeaf = 'supervisor';

/** Finds a process's own cgroups from the texts of its /proc/PID/cgroup and /proc/PID/mountinfo. */
export function ownCgroups(membership: string, mountinfo: string): CgroupHome | undefined {
  const groups = [...membership.matchAll(/^\d+:([^:\n]*):(.*)$/gm)];
  const mounts = [...mountinfo.matchAll(/^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm)];
  const locate = (controller: string): string | undefined => {
    const path = groups.find(([, names]) => names?.split(',').includes(controller))?.[2];
    const [, root, mountPoint] =
      mounts.find(([, , , type, options]) =>
        controller ? type === 'cgroup' && options?.split(',').includes(controller) : type === 'cgroup2',
      ) ?? [];
    if (!path || !root || !mountPoint || relative(root, path).startsWith('..')) return undefined;
    return join(mountPoint, relative(root, path));
  };
  const [memory, cpu, unified] = [locate('memory'), locate('cpu'), locate('')];
  if (memory && cpu) return { version: 1, memory, cpu };
  return unified ? { version: 2, memory: unified, cpu: unified } : undefined;
}

async function delegate(own: string): Promise<CgroupHome> {
  const home = basename(own) === supervisorLeaf ? dirname(own) : own;
  const members = await readFile(join(home, 'cgroup.procs'), 'utf8');
  if (members.trim() === String(process.pid)) {
    await mkdir(join(home, supervisorLeaf), { recursive: true });
    await writeFile(join(home, supervisorLeaf, 'cgroup.procs'), members);
  }
  await writeFile(join(home, 'cgroup.subtree_control'), '+memory +cpu');
  return { version: 2, memory: home, cpu: home };
}

/** Proves, by making one, that cgroups with limits can be had below this process's own. */
export async function findCgroupHome(): Promise<{ home?: CgroupHome; warning?: string }> {
  try {
    const own = ownCgroups(
      await readFile('/proc/self/cgroup', 'utf8'),
      await readFile('/proc/self/mountinfo', 'utf8'),
    );
    if (!own) throw new Error('no cgroup file system is mounted');
    const home = own.version === 2 ? await delegate(own.memory) : own;
    const probe = new Cgroup(home, randomUUID());
    try {
      await probe.create();
      await probe.limitMemory(2 ** 30);
      await probe.limitCpu(1000);
    } finally {
      await probe.remove();
    }
    return { home };
  } catch (error) {
    return {
      warning:
        `Memory and CPU limits are not enforced, for lack of a cgroup to manage (${messageOf(error)}). ` +
        `With cgroups v1, run as root; with v2, in a systemd unit with Delegate=yes and DelegateSubgroup=${supervisorLeaf}.`,
    };
  }
}
