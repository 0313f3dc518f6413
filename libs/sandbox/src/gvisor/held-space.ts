import { readdirSync, readlinkSync, statSync } from 'node:fs';
import { bytesTakenBy, pacer } from '#file-trees';
import type { HeldSpace } from '../driver.js';
import { type HostProcess, isAlive, unlessGone } from './host/host-processes.js';

/** Where gVisor keeps the programs' memory, and with it their writes to `/` and to each tmpfs. */
const memoryFile = '/memfd:runsc-memory';

/** gVisor's kernel has a descriptor on the host for each file of a mount that a program has open or mapped. */
export async function spaceHeldBy(kernel: HostProcess, logs: string[]): Promise<HeldSpace> {
  const pace = pacer();
  const held = { memoryBytes: 0, bytes: 0, files: 0 };
  const seen = new Set<string>();
  const descriptors = `/proc/${kernel.pid}/fd`;
  for (const name of (isAlive(kernel) && unlessGone(() => readdirSync(descriptors))) || []) {
    await pace();
    const stats = unlessGone(() => statSync(`${descriptors}/${name}`));
    if (stats?.nlink !== 0 || seen.has(`${stats.dev}:${stats.ino}`)) continue;
    seen.add(`${stats.dev}:${stats.ino}`);
    const path = unlessGone(() => readlinkSync(`${descriptors}/${name}`)) ?? '';
    if (path.startsWith(memoryFile)) held.memoryBytes += stats.blocks * 512;
    else if (!path.startsWith('/memfd:')) {
      held.bytes += bytesTakenBy(stats);
      held.files++;
    }
  }
  // A relay of an older release, which lives on in snapshots, leaves these within the programs' reach.
  for (const log of logs) held.bytes += unlessGone(() => statSync(log))?.size ?? 0;
  return held;
}
