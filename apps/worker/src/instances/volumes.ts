import { existsSync } from 'node:fs';
import { chmod, mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type Identity, present } from '#domain';
import { TorporError } from '#errors';
import { copyTree } from '#file-trees';
import type { UnpackedImage } from '#images';
import { ActorMetadataField, type SystemInfoVolumeSource, type Volume } from '#protocol';
import type { Mount } from '#sandbox';
import { volumeTree } from '../storage/saved-state.js';

export type VolumeContext = {
  actor: Identity;
  directory: string;
  /** The saved state that has the durable directories' content, if any. */
  saved: string | undefined;
  images: Map<string, UnpackedImage>;
};

/** Makes a volume ready to be mounted. */
export async function prepareVolume(
  volume: Volume,
  context: VolumeContext,
): Promise<Omit<Mount, 'destination'>> {
  if (volume.image)
    return { source: present(context.images.get(volume.image.reference)).rootfs, readonly: true };
  if (volume.systemInfo) {
    const source = join(context.directory, 'system-info', volume.name);
    await writeSystemInfo(source, volume.systemInfo, context.actor);
    return { source, readonly: true };
  }
  const source = join(context.directory, volumeTree(volume.name));
  const content = context.saved && join(context.saved, volumeTree(volume.name));
  await mkdir(dirname(source), { recursive: true });
  if (content && existsSync(content)) {
    await copyTree(content, source);
  } else {
    await mkdir(source);
    // For whichever user the containers run as.
    await chmod(source, 0o777);
  }
  return { source, readonly: false };
}

async function writeSystemInfo(
  root: string,
  { dataSources }: SystemInfoVolumeSource,
  actor: Identity,
): Promise<void> {
  const values: Partial<Record<ActorMetadataField, string>> = {
    [ActorMetadataField.NAME]: actor.name,
    [ActorMetadataField.ATESPACE]: actor.atespace,
    [ActorMetadataField.UID]: actor.uid,
  };
  await mkdir(root, { recursive: true });
  for (const { actorMetadata, trustBundle } of dataSources) {
    if (trustBundle) {
      throw new TorporError({
        code: 'FAILED_PRECONDITION',
        reason: 'TRUST_BUNDLE_UNKNOWN',
        message: `there is no trust bundle "${trustBundle.name}". Take it out of the template.`,
      });
    }
    for (const { field, path } of actorMetadata?.items ?? []) {
      await mkdir(dirname(join(root, path)), { recursive: true });
      await writeFile(join(root, path), present(values[field]));
    }
  }
}
