import { realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { dyingWithParent } from './server-kind.js';

const nobody = 65_534;

const isRoot = (): boolean => process.getuid?.() === 0;

/** Whom PostgreSQL runs as: it refuses root. */
export const unprivilegedOwner = (): { uid: number; gid: number } =>
  isRoot() ? { uid: nobody, gid: nobody } : { uid: process.getuid?.() ?? -1, gid: process.getgid?.() ?? -1 };

/** The outermost directory above `path` that other users cannot pass through. */
function barrierAbove(path: string): string | undefined {
  const parent = dirname(path);
  if (parent === path) return undefined;
  return barrierAbove(parent) ?? (statSync(parent).mode & 0o001 ? undefined : parent);
}

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** Covers each barrier with an empty file system, and mounts only the wanted directories back in place. */
function mountScript(hidden: string[]): string {
  const barriers = new Set(hidden.flatMap((path) => barrierAbove(path) ?? []));
  const descriptor = (index: number): number => index + 3;
  return [
    'set -e; umask 022',
    ...hidden.map((path, index) => `exec ${descriptor(index)}<${quoted(path)}`),
    ...[...barriers].map((barrier) => `mount -n -t tmpfs -o mode=755 tmpfs ${quoted(barrier)}`),
    ...hidden.flatMap((path, index) => [
      `mkdir -p ${quoted(path)}`,
      `mount -n --no-canonicalize --bind /proc/self/fd/${descriptor(index)} ${quoted(path)}`,
      `exec ${descriptor(index)}<&-`,
    ]),
    'exec "$@"',
  ].join('\n');
}

/**
 * The start of a command line that runs a program as `unprivilegedOwner`, able to reach `directories` even
 * below one such as /root. A mount namespace of its own does that, so no permission on disk changes.
 */
export function unprivileged(directories: string[]): [string, ...string[]] {
  const setpriv = dyingWithParent('QUIT');
  if (!isRoot()) return setpriv;
  setpriv.push(`--reuid=${nobody}`, `--regid=${nobody}`, '--clear-groups', '--no-new-privs');
  const hidden = directories.map((path) => realpathSync(path)).filter(barrierAbove);
  if (hidden.length === 0) return setpriv;
  return ['unshare', '--mount', '--propagation=slave', 'sh', '-c', mountScript(hidden), 'sh', ...setpriv];
}
