import { chmodSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { TorporError } from '#errors';
import { isRoot } from '#file-trees';
import type { ContainerSpec } from '../driver.js';
import { type ContainerPlan, type OciConfig, relayPath } from './oci.js';

export type Bundle = {
  directory: string;
  plan: ContainerPlan;
  container: ContainerSpec;
  relay: string;
  /** The id of the sandbox's first container, unless this is it. */
  joins?: string;
};

export const specMismatch = (message: string): TorporError =>
  new TorporError({ code: 'FAILED_PRECONDITION', reason: 'SANDBOX_SPEC_MISMATCH', message });

function existing(path: string, what: string): string {
  try {
    statSync(path);
    return resolve(path);
  } catch (cause) {
    const message = `Cannot use ${path} as ${what}: ${(cause as NodeJS.ErrnoException).code}.`;
    throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'SANDBOX_PATH_MISSING', message, cause });
  }
}

/** Without root, runsc works in a user namespace whose root is the caller. */
function withUserNamespace(linux: OciConfig['linux']): object {
  if (isRoot()) return linux;
  return {
    ...linux,
    namespaces: [...linux.namespaces, { type: 'user' }],
    uidMappings: [{ containerID: 0, hostID: process.geteuid?.(), size: 1 }],
    gidMappings: [{ containerID: 0, hostID: process.getegid?.(), size: 1 }],
  };
}

/** No other id exists in that namespace, so the host would refuse each file that another user creates. */
function checkOwnersCanBeStored({ name, user, mounts }: ContainerSpec): void {
  const writable = mounts.find(({ readonly }) => !readonly);
  if (isRoot() || !writable || (user.uid === 0 && user.gid === 0)) return;
  const message =
    `Container "${name}" runs as ${user.uid}:${user.gid}, whose files in ${writable.destination} only a ` +
    'worker that runs as root can store. Run the worker as root, or the container as user 0:0.';
  throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'WORKER_NEEDS_ROOT', message });
}

/** Writes the directory that runsc starts a container from. Synchronously: a wake waits for each small step. */
export function writeBundle(bundle: Bundle): void {
  mkdirSync(bundle.directory);
  for (const [destination, content] of Object.entries(bundle.plan.files)) {
    const file = join(bundle.directory, basename(destination));
    writeFileSync(file, content);
    chmodSync(file, 0o644);
  }
  writeConfig(bundle);
}

/** The plan, with this host's paths filled in. */
export function writeConfig({ directory, plan, container, relay, joins }: Bundle): void {
  checkOwnersCanBeStored(container);
  const sources = new Map(container.mounts.map(({ destination, source }) => [destination, source]));
  sources.set(relayPath, relay);
  for (const destination of Object.keys(plan.files))
    sources.set(destination, join(directory, basename(destination)));
  const mounts = plan.config.mounts.map((mount) => {
    if (mount.type !== 'bind') return mount;
    const source = sources.get(mount.destination);
    if (source === undefined)
      throw specMismatch(
        `Container "${plan.name}" was saved with a mount at ${mount.destination}. Give it one.`,
      );
    return { ...mount, source: existing(source, `the source of ${mount.destination}`) };
  });
  const config = {
    ...plan.config,
    mounts,
    root: { path: existing(container.rootfs, 'a root file system'), readonly: false },
    linux: withUserNamespace(plan.config.linux),
    annotations: {
      'io.kubernetes.cri.container-name': plan.name,
      'io.kubernetes.cri.container-type': joins ? 'container' : 'sandbox',
      'io.kubernetes.cri.sandbox-id': joins,
    },
  };
  writeFileSync(join(directory, 'config.json'), JSON.stringify(config));
}
