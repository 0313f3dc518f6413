import { buffer } from 'node:stream/consumers';
import type { z } from 'zod';
import { TorporError } from '#errors';
import { blobKey, type ObjectStore, readBlob } from '#object-store';
import { findManifest, parseDocument } from './find-manifest.js';
import { configSchema, hostPlatform, invalidImage, maxDocumentBytes, platformName } from './oci.js';

export type StoredImage = {
  /** Every blob that the image needs on this platform: any index, the manifest, the config, the layers. */
  blobs: string[];
  /** Of all those blobs. */
  bytes: number;
  layers: string[];
  config: z.infer<typeof configSchema>['config'];
};

/** Fails with IMAGE_NOT_FOUND unless the store has all of the image. A blob outside `allowed` counts as absent. */
export async function readImage(
  store: ObjectStore,
  digest: string,
  allowed?: string[],
): Promise<StoredImage> {
  const sizes = new Map<string, number>();
  async function sizeOf(blob: string): Promise<number> {
    const size = allowed?.includes(blob) === false ? undefined : await store.size(blobKey(blob));
    if (size === undefined) throw imageNotFound(digest, blob);
    sizes.set(blob, size);
    return size;
  }
  const read = async (blob: string): Promise<Buffer | undefined> =>
    (await sizeOf(blob)) > maxDocumentBytes ? undefined : buffer(readBlob(store, blob));

  const { manifest, blobs } = await findManifest(digest, read);
  const description = parseDocument(await read(manifest.config.digest), configSchema);
  if (!description) throw invalidImage(digest, `${manifest.config.digest} is not an OCI image config`);
  const [built, host] = [description, hostPlatform].map(platformName);
  if (built !== host) throw invalidImage(digest, `it is built for ${built}, not ${host}`);
  const layers = manifest.layers.map((layer) => layer.digest);
  for (const layer of layers) await sizeOf(layer);
  const bytes = [...sizes.values()].reduce((total, size) => total + size, 0);
  return { blobs, bytes, layers, config: description.config };
}

const imageNotFound = (digest: string, blob: string): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'IMAGE_NOT_FOUND',
    message:
      `The store lacks ${blob === digest ? '' : `the part ${blob} of `}the image ${digest}. ` +
      'Store it with "torpor image pack" or "torpor image import", and use the reference that this prints.',
  });
