import { type Booking, bookingOf, isIdle, present } from '#domain';
import { TorporError } from '#errors';
import { defaultPath, type UnpackedImage } from '#images';
import type { ActorTemplate, Container } from '#protocol';
import { type ContainerSpec, idleProgram, type Limits, type Mount, type SandboxSpec } from '#sandbox';
import { trustVariables } from '../egress/trust-store.js';
import { fileMountsOf } from '../instances/mounted-files.js';

/** Where a template's images and volumes lie on this machine, by reference and by name. */
export type Materials = {
  images: Map<string, UnpackedImage>;
  volumes: Map<string, Omit<Mount, 'destination'>>;
  files: { directory: string; isEmpty: boolean };
  /** The certificates that every container trusts. */
  trust: Mount;
};

/** What package managers and servers expect of a container. They count inside the sandbox alone. */
const defaultCapabilities = [
  'AUDIT_WRITE',
  'CHOWN',
  'DAC_OVERRIDE',
  'FOWNER',
  'FSETID',
  'KILL',
  'NET_BIND_SERVICE',
  'SETFCAP',
  'SETGID',
  'SETPCAP',
  'SETUID',
  'SYS_CHROOT',
];

export const sandboxSpecOf = (template: ActorTemplate, materials: Materials): SandboxSpec => ({
  // Not the actor's name: a snapshot keeps its hostname, and may be restored as another actor.
  hostname: 'actor',
  limits: limitsOf(bookingOf(template.resources)),
  containers: template.containers.map((container) => containerSpecOf(container, materials)),
});

function containerSpecOf(container: Container, { images, volumes, trust, files }: Materials): ContainerSpec {
  const image = present(images.get(container.image));
  return {
    name: container.name,
    rootfs: image.rootfs,
    args: commandLineOf(container, image),
    env: environmentOf(container, image),
    cwd: image.workingDirectory,
    user: image.user,
    capabilities: capabilitiesOf(container),
    mounts: [
      trust,
      ...fileMountsOf(container, files),
      ...container.volumeMounts.map(({ name, mountPath }) => ({
        ...present(volumes.get(name)),
        destination: mountPath,
      })),
    ],
    limits: limitsOf(bookingOf(container.resources)),
  };
}

function commandLineOf({ name, command, args, wakeupProbe }: Container, image: UnpackedImage): string[] {
  if (isIdle({ command })) return idleProgram;
  const line =
    command.length > 0
      ? [...command, ...args]
      : [...image.entrypoint, ...(args.length > 0 ? args : image.command)];
  if (line.length > 0) return line;
  if (!wakeupProbe) return idleProgram;
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'NO_COMMAND',
    message: `its container "${name}" has no command, and neither has its image. Give the template one.`,
  });
}

function environmentOf({ env }: Container, image: UnpackedImage): string[] {
  const pairs = [
    defaultPath,
    `HOME=${image.home}`,
    ...image.env,
    ...trustVariables,
    ...env.map(({ name, value }) => `${name}=${value}`),
  ];
  return [...new Map(pairs.map((pair) => [pair.split('=', 1)[0], pair])).values()];
}

function capabilitiesOf({ securityContext }: Container): string[] {
  const { add = [], drop = [] } = securityContext?.capabilities ?? {};
  const kept = drop.includes('ALL') ? [] : defaultCapabilities.filter((name) => !drop.includes(name));
  return [...new Set([...kept, ...add])].map((name) => `CAP_${name}`);
}

const limitsOf = ({ cpuMillis, memoryBytes }: Booking): Limits => ({
  cpuMillis: cpuMillis || undefined,
  memoryBytes: memoryBytes || undefined,
});
