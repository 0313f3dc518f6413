import { existsSync } from 'node:fs';
import { chmod, mkdir, readdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type Identity, present } from '#domain';
import { copyTree, moveOrCopyTree, type TreeSize } from '#file-trees';
import type { UnpackedImage } from '#images';
import { ActorMetadataField, type SystemInfoVolumeSource, type Volume } from '#protocol';
import type { Mount } from '#sandbox';
import { volumeTree } from '../storage/saved-state.js';
import type { MountedVolume } from '../volumes/mounted-volume.js';

export type VolumeContext = {
  actor: Identity;
  directory: string;
  /** The saved state that has the durable directories' content, if any. */
  saved: string | undefined;
  /** Whether that content may be taken away. */
  mayMove: boolean;
  signal: AbortSignal;
  reserve(bytes: number): Promise<void>;
  images: Map<string, UnpackedImage>;
  external: MountedVolume[];
  trustBundleNamed(name: string): Promise<string>;
};

/** What is quick to copy stays in the cache, for a revert. */
export const isSlowToCopy = ({ entries, bytes }: TreeSize): boolean =>
  entries > 1000 || bytes > 64 * 1024 * 1024;

/** Makes a volume ready to be mounted. */
export async function prepareVolume(
  volume: Volume,
  context: VolumeContext,
): Promise<Omit<Mount, 'destination'>> {
  // A golden build has none, and gets a durable directory for each.
  const external = context.external.find(({ mount }) => mount === volume.name);
  if (external) return { source: external.directory, readonly: false, singular: true };
  if (volume.image)
    return { source: present(context.images.get(volume.image.reference)).rootfs, readonly: true };
  if (volume.systemInfo) {
    const source = join(context.directory, 'system-info', volume.name);
    await writeSystemInfo(source, volume.systemInfo, context);
    return { source, readonly: true, exclusive: true };
  }
  const source = join(context.directory, volumeTree(volume.name));
  const content = context.saved && join(context.saved, volumeTree(volume.name));
  await mkdir(dirname(source), { recursive: true });
  if (content && existsSync(content)) {
    await (context.mayMove ? moveOrCopyTree : copyTree)(content, source, context.signal, context.reserve);
  } else {
    await mkdir(source);
    // For whichever user the containers run as.
    await chmod(source, 0o777);
  }
  return { source, readonly: false, exclusive: true };
}

async function writeSystemInfo(
  root: string,
  { dataSources }: SystemInfoVolumeSource,
  { actor, trustBundleNamed }: VolumeContext,
): Promise<void> {
  const values: Partial<Record<ActorMetadataField, string>> = {
    [ActorMetadataField.NAME]: actor.name,
    [ActorMetadataField.ATESPACE]: actor.atespace,
    [ActorMetadataField.UID]: actor.uid,
  };
  await mkdir(root, { recursive: true });
  for (const { actorMetadata, trustBundle } of dataSources) {
    const files = (actorMetadata?.items ?? []).map(({ field, path }) => ({
      path,
      content: present(values[field]),
    }));
    if (trustBundle)
      files.push({ path: trustBundle.path, content: await trustBundleNamed(trustBundle.name) });
    for (const { path, content } of files) {
      await mkdir(dirname(join(root, path)), { recursive: true });
      await writeFile(join(root, path), content);
    }
  }
  // Whatever this process's umask, for whichever user the containers run as.
  for (const entry of ['.', ...(await readdir(root, { recursive: true }))])
    await chmod(join(root, entry), 0o755);
}
