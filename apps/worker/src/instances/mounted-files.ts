import { chmodSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { copyFile, readFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { z } from 'zod';
import { cannotMount } from '#domain';
import { pacer, removeTree } from '#file-trees';
import type { Container, MountedFile } from '#protocol';
import type { Mount } from '#sandbox';

// A restore fails if a file or directory that the program has open is missing. So what it sees are links, which
// it cannot hold open. Their targets lie in a hidden directory, where those of earlier wakes stay, but empty.

const mountPoint = '/run/torpor';
const linksTree = '.targets/directories';
const contentsTree = '.targets/files';

/** The paths that the program may have open, newest first. It lies beside the mount, and in a checkpoint. */
const pathsFile = 'mounted-files.json';
const rememberedPaths = 20_000;
const storedPaths = z.array(z.string().regex(/^(secrets|config)\/[-a-z0-9]+\/(?!\.\.?$)[-\w.]+$/));

const rootIn = (directory: string): string => join(directory, 'mount');

/** `checkpoint` is the one about to be restored, if any. The calls block, since a wake waits for each. */
export async function writeMountedFiles(
  directory: string,
  files: Pick<MountedFile, 'path' | 'content'>[],
  checkpoint?: string,
): Promise<void> {
  const root = rootIn(directory);
  const made = new Set([directory]);
  const makeDirectory = (path: string): void => {
    if (made.has(path)) return;
    makeDirectory(dirname(path));
    mkdirSync(path);
    // Whatever this process's umask, for whichever user the containers run as.
    chmodSync(path, 0o755);
    made.add(path);
  };
  const link = (from: string, to: string): void => symlinkSync(relative(dirname(from), to), from);

  await removeTree(directory);
  mkdirSync(directory, { mode: 0o700 });
  for (const parent of ['secrets', 'config']) makeDirectory(join(root, parent));
  const contents = new Map(files.map(({ path, content }) => [path, content]));
  const paths = [...new Set([...contents.keys(), ...(await pathsIn(checkpoint))])].slice(0, rememberedPaths);
  const pace = pacer();
  for (const path of paths) {
    await pace();
    const [target, name] = [join(root, contentsTree, path), join(root, linksTree, path)];
    makeDirectory(dirname(target));
    makeDirectory(dirname(name));
    writeFileSync(target, contents.get(path) ?? '');
    chmodSync(target, 0o444);
    if (contents.has(path)) link(name, target);
  }
  for (const shown of new Set(files.map(({ path }) => dirname(path))))
    link(join(root, shown), join(root, linksTree, shown));
  if (paths.length > 0) writeFileSync(join(directory, pathsFile), JSON.stringify(paths));
}

/** Gives a checkpoint the names of the files, and none of their contents. */
export async function noteMountedPaths(directory: string, checkpoint: string): Promise<void> {
  const file = join(directory, pathsFile);
  if (existsSync(file)) await copyFile(file, join(checkpoint, pathsFile));
}

async function pathsIn(checkpoint: string | undefined): Promise<string[]> {
  const file = checkpoint && join(checkpoint, pathsFile);
  return file && existsSync(file) ? storedPaths.parse(JSON.parse(await readFile(file, 'utf8'))) : [];
}

/** A container has the mount even without files, since a restore cannot add one. A volume in its way wins. */
export function fileMountsOf(
  { name, volumeMounts }: Container,
  { directory, isEmpty }: { directory: string; isEmpty: boolean },
): Mount[] {
  const holds = (outer: string, inner: string): boolean => relative(outer, inner).split('/')[0] !== '..';
  const clash = volumeMounts.find(
    ({ mountPath }) => holds(mountPath, mountPoint) || holds(mountPoint, mountPath),
  );
  if (!clash)
    return [{ source: rootIn(directory), destination: mountPoint, readonly: true, exclusive: true }];
  if (isEmpty) return [];
  throw cannotMount(
    `its container "${name}" has a volume at ${clash.mountPath}, in the way of ${mountPoint}. Move the volume, or mount no secrets and config maps.`,
  );
}
