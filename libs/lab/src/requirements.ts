import { spawnSync } from 'node:child_process';
import { findMinio } from '#servers';
import { asRoot, toolEnvironment } from './namespaces.js';

const trial = 'ip link add name trial type bridge && ip link add type veth && nft add table inet trial';

/** What keeps this machine from holding a lab, if anything. */
export function whyNoLab(): string | undefined {
  if (process.platform !== 'linux') return 'a lab needs Linux.';
  if (!findMinio()) return 'a lab needs minio on the PATH. See docs/setup.md.';
  const args = [...asRoot, '--net', '--pid', '--fork', '--mount-proc', 'sh', '-c', trial];
  const { status, stderr, error } = spawnSync('unshare', args, { env: toolEnvironment(), timeout: 60_000 });
  if (status === 0) return undefined;
  const cause = error?.message ?? String(stderr).trim();
  return `a lab needs iproute2, nftables, and root or user namespaces (${cause}).`;
}
