import type { z } from 'zod';
import {
  hostPlatform,
  invalidImage,
  manifestOrIndexSchema,
  type manifestSchema,
  platformName,
} from './oci.js';

/** Gives a blob that should be a JSON document, or nothing if it is too large to be one. */
export type ReadDocument = (digest: string) => Promise<Buffer | undefined>;

export type FoundManifest = {
  digest: string;
  manifest: z.infer<typeof manifestSchema>;
  /** Every blob that the image needs on this platform: any index, the manifest, the config, the layers. */
  blobs: string[];
};

const maxIndexDepth = 4;

export function parseDocument<T>(content: Buffer | undefined, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.parse(JSON.parse(String(content)));
  } catch {
    return undefined;
  }
}

/** Follows an image's digest, through any indexes, to the manifest for this platform. */
export async function findManifest(image: string, read: ReadDocument): Promise<FoundManifest> {
  const host = platformName(hostPlatform);
  const documents: string[] = [];
  for (let digest = image; ; ) {
    documents.push(digest);
    const manifest = parseDocument(await read(digest), manifestOrIndexSchema);
    if (!manifest) throw invalidImage(image, `${digest} is not an OCI manifest`);
    if (!('manifests' in manifest)) {
      const parts = [manifest.config, ...manifest.layers].map((part) => part.digest);
      return { digest, manifest, blobs: [...new Set([...documents, ...parts])] };
    }
    const chosen =
      manifest.manifests.find(({ platform }) => platform && platformName(platform) === host) ??
      manifest.manifests.find(({ platform }) => !platform);
    if (!chosen || documents.length > maxIndexDepth) throw invalidImage(image, `it has no build for ${host}`);
    digest = chosen.digest;
  }
}

/** The blobs that a manifest or index names, for every platform. Any other blob names none. */
export function digestsNamedIn(content: Buffer): string[] {
  const document = parseDocument(content, manifestOrIndexSchema);
  if (!document) return [];
  const parts = 'manifests' in document ? document.manifests : [document.config, ...document.layers];
  return parts.map(({ digest }) => digest);
}
