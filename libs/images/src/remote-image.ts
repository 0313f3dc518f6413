import { createHash } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { digestHex, type ObjectStore, putBlob, putFileAsBlob } from '#object-store';
import type { Remote } from './allowed-registries.js';
import { findManifest } from './find-manifest.js';
import { invalidImage } from './oci.js';
import { fetchManifest, fetchParts } from './skopeo.js';

export type RemoteImage = {
  blobs: string[];
  /** Puts those of its blobs into a store. */
  copy(digests: string[], store: ObjectStore): Promise<void>;
};

export async function digestOfTag(remote: Remote, tag: string, signal: AbortSignal): Promise<string> {
  const manifest = await fetchManifest(remote, tag, signal);
  return `sha256:${createHash('sha256').update(manifest).digest('hex')}`;
}

/** Learns what an image in a registry consists of, and fetches none of its layers yet. */
export async function openRemoteImage(
  remote: Remote,
  image: string,
  signal: AbortSignal,
): Promise<RemoteImage> {
  const documents = new Map<string, Buffer>();
  const { digest, manifest, blobs } = await findManifest(image, async (document) => {
    documents.set(document, await fetchManifest(remote, document, signal));
    return documents.get(document);
  });
  // skopeo would follow them, to places that the operator has not allowed.
  if ([manifest.config, ...manifest.layers].some(({ urls }) => urls?.length))
    throw invalidImage(image, 'a part of it lies outside its registry');

  async function copy(digests: string[], store: ObjectStore): Promise<void> {
    const scratch = await mkdtemp(join(tmpdir(), 'torpor-pull-'));
    try {
      if (digests.some((blob) => !documents.has(blob))) await fetchParts(remote, digest, scratch, signal);
      for (const blob of digests) {
        const document = documents.get(blob);
        if (document) await putBlob(store, blob, document);
        else await putFileAsBlob(store, blob, join(scratch, digestHex(blob)));
      }
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
  return { blobs, copy };
}
