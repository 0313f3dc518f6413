import { buffer } from 'node:stream/consumers';
import type { z } from 'zod';
import { TorporError } from '#errors';
import { blobKey, type ObjectStore, readBlob } from '#object-store';
import { configSchema, hostPlatform, invalidImage, manifestOrIndexSchema, type Platform } from './oci.js';

export type StoredImage = {
  /** Every blob that the image needs on this platform: any index, the manifest, the config, the layers. */
  blobs: string[];
  layers: string[];
  config: z.infer<typeof configSchema>['config'];
};

const maxDocumentBytes = 4 * 1024 * 1024;
const maxIndexDepth = 4;

const nameOf = ({ os, architecture }: Platform): string => `${os}/${architecture}`;

export async function readImage(store: ObjectStore, digest: string): Promise<StoredImage> {
  async function sizeOf(blob: string): Promise<number> {
    const size = await store.size(blobKey(blob));
    if (size === undefined) throw imageNotFound(digest, blob);
    return size;
  }

  async function readDocument<T>(blob: string, schema: z.ZodType<T>, kind: string): Promise<T> {
    const invalid = (cause?: unknown): TorporError =>
      invalidImage(digest, `${blob} is not an OCI ${kind}`, cause);
    if ((await sizeOf(blob)) > maxDocumentBytes) throw invalid();
    const content = await buffer(readBlob(store, blob));
    try {
      return schema.parse(JSON.parse(content.toString()));
    } catch (error) {
      throw invalid(error);
    }
  }

  const host = nameOf(hostPlatform);
  const documents = [digest];
  let manifest = await readDocument(digest, manifestOrIndexSchema, 'manifest');
  while ('manifests' in manifest) {
    const chosen =
      manifest.manifests.find(({ platform }) => platform && nameOf(platform) === host) ??
      manifest.manifests.find(({ platform }) => !platform);
    if (!chosen || documents.length > maxIndexDepth)
      throw invalidImage(digest, `it has no build for ${host}`);
    documents.push(chosen.digest);
    manifest = await readDocument(chosen.digest, manifestOrIndexSchema, 'manifest');
  }
  const { config, ...platform } = await readDocument(manifest.config.digest, configSchema, 'image config');
  if (nameOf(platform) !== host)
    throw invalidImage(digest, `it is built for ${nameOf(platform)}, not ${host}`);
  const layers = manifest.layers.map((layer) => layer.digest);
  for (const layer of layers) await sizeOf(layer);
  return { blobs: [...new Set([...documents, manifest.config.digest, ...layers])], layers, config };
}

const imageNotFound = (digest: string, blob: string): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'IMAGE_NOT_FOUND',
    message:
      `The store lacks ${blob === digest ? '' : `the part ${blob} of `}the image ${digest}. ` +
      'Store it with "torpor image pack DIR --with PROGRAM", and use the reference that this prints.',
  });
