import { capabilityMask } from '../capabilities.js';
import type { ContainerSpec, SandboxSpec } from '../driver.js';

export type OciMount = { destination: string; type: string; source: string; options: string[] };

/** An OCI runtime config. Only the fields that name something on the host are spelt out. */
export type OciConfig = { mounts: OciMount[]; linux: { namespaces: { type: string }[] } } & Record<
  string,
  unknown
>;

/** A container as a checkpoint remembers it. The sources of its bind mounts are empty. */
export type ContainerPlan = { name: string; config: OciConfig; files: Record<string, string> };

export const relayPath = '/dev/.relay';

/** A program that every container has, and that only waits. */
export const idleProgram: string[] = [relayPath, '--idle'];

/** What the relay needs to start commands as any user and to signal them. They get only their own. */
const relayCapabilities = [
  'CHOWN',
  'DAC_OVERRIDE',
  'FOWNER',
  'KILL',
  'SETGID',
  'SETUID',
  'SETPCAP',
  'NET_BIND_SERVICE',
].map((name) => `CAP_${name}`);

const bind = (destination: string, readonly: boolean): OciMount => ({
  destination,
  type: 'bind',
  source: '',
  options: ['rbind', readonly ? 'ro' : 'rw'],
});

function systemFiles(hostname: string, { mounts }: ContainerSpec): Record<string, string> {
  const files = {
    '/etc/hosts': `127.0.0.1 localhost ${hostname}\n::1 ip6-localhost\n`,
    '/etc/resolv.conf': 'nameserver 127.0.0.53\n',
  };
  const isCovered = (path: string): boolean =>
    mounts.some(({ destination }) => `${path}/`.startsWith(destination.replace(/\/*$/, '/')));
  return Object.fromEntries(Object.entries(files).filter(([path]) => !isCovered(path)));
}

function planContainer({ hostname, containers }: SandboxSpec, container: ContainerSpec): ContainerPlan {
  capabilityMask(container.capabilities);
  const capabilities = [...new Set([...relayCapabilities, ...container.capabilities])];
  const files = systemFiles(hostname, container);
  const parentsFirst = container.mounts.toSorted((a, b) => a.destination.length - b.destination.length);
  // Any container's, since the first can reach the others' files.
  const writesToHost = containers.some(({ mounts }) => mounts.some(({ readonly }) => !readonly));
  const config = {
    ociVersion: '1.0.2',
    hostname,
    process: {
      args: writesToHost ? [relayPath, '--no-preallocation'] : [relayPath],
      env: [],
      cwd: '/',
      user: { uid: 0, gid: 0 },
      capabilities: { bounding: capabilities, effective: capabilities, permitted: capabilities },
      rlimits: [{ type: 'RLIMIT_NOFILE', soft: 65536, hard: 65536 }],
    },
    // runsc adds /proc, /sys, /dev and /dev/pts, and a /tmp unless the image has files there.
    mounts: [
      { destination: '/dev/shm', type: 'tmpfs', source: 'tmpfs', options: ['mode=1777'] },
      ...[relayPath, ...Object.keys(files)].map((path) => bind(path, true)),
      ...parentsFirst.map(({ destination, readonly }) => bind(destination, readonly)),
    ],
    linux: { namespaces: ['pid', 'ipc', 'uts', 'mount', 'network'].map((type) => ({ type })) },
  };
  return { name: container.name, config, files };
}

export const planContainers = (spec: SandboxSpec): ContainerPlan[] =>
  spec.containers.map((container) => planContainer(spec, container));

/** The OCI config of each container, by name, free of host paths. */
export const ociSpecs = (spec: SandboxSpec): Record<string, OciConfig> =>
  Object.fromEntries(planContainers(spec).map(({ name, config }) => [name, config]));
