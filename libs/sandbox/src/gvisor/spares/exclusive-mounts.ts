import { lstatSync, opendirSync, type PathLike, renameSync } from 'node:fs';
import { attributesOf, isRoot, setAttributes } from '#file-trees';
import type { ContainerSpec } from '../../driver.js';

// A container's mounts are bound when it is created, to the directories themselves and not to their paths.
// So a spare is created with empty ones, which later take the content and the place of the actor's.

/** Moving more than this takes longer than a spare saves, and holds up the process. */
const mostEntries = 500;

export const exclusiveSourcesOf = ({ mounts }: ContainerSpec): string[] => [
  ...new Set(mounts.filter(({ exclusive }) => exclusive).map(({ source }) => source)),
];

const within = (directory: string, name: Buffer): Buffer =>
  Buffer.concat([Buffer.from(`${directory}/`), name]);

/** Without root, a directory can be moved, or moved out of, only if it may be written. */
const isLocked = (directory: PathLike): boolean => !isRoot() && (lstatSync(directory).mode & 0o700) !== 0o700;

/** As bytes, since a name need not be UTF-8. Undefined if they cannot all be moved, and quickly. */
export function movableEntriesOf(source: string): Buffer[] | undefined {
  if (isLocked(source)) return undefined;
  const directory = opendirSync(source, { encoding: 'latin1' });
  try {
    const names: Buffer[] = [];
    for (let entry = directory.readSync(); entry; entry = directory.readSync()) {
      const name = Buffer.from(entry.name, 'latin1');
      if (names.push(name) > mostEntries || (entry.isDirectory() && isLocked(within(source, name))))
        return undefined;
    }
    return names;
  } finally {
    directory.closeSync();
  }
}

/** Puts the empty directory in the place of the source, with all that the source had. */
export function replaceDirectory(source: string, names: Buffer[], empty: string): void {
  const attributes = attributesOf(lstatSync(source, { bigint: true }));
  for (const name of names) renameSync(within(source, name), within(empty, name));
  renameSync(empty, source);
  setAttributes(source, 'directory', attributes);
}
