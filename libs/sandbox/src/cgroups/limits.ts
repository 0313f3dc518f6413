import type { Limits, SandboxSpec } from '../driver.js';

/** gVisor's own processes share the cgroup, and should not eat the programs' allowance. */
const kernelMemoryBytes = 64 * 1024 * 1024;

/**
 * The host sees a sandbox as a whole. Its limit is the lower of its own and the sum of its containers',
 * if they all have one. Zero means none.
 */
export function hostLimits({ limits, containers }: SandboxSpec): Limits {
  const combine = (key: keyof Limits): number | undefined => {
    const sum = containers.reduce((total, container) => total + (container.limits[key] || Infinity), 0);
    const limit = Math.min(limits[key] || Infinity, sum);
    return Number.isFinite(limit) ? Math.ceil(limit) : undefined;
  };
  const memoryBytes = combine('memoryBytes');
  return { memoryBytes: memoryBytes && memoryBytes + kernelMemoryBytes, cpuMillis: combine('cpuMillis') };
}

/** The host's memory limit, as the user set it. */
export const describeMemoryLimit = ({ memoryBytes }: Limits): string | undefined =>
  memoryBytes ? `${Number(((memoryBytes - kernelMemoryBytes) / 2 ** 20).toFixed(1))} MiB` : undefined;
