import { basename, resolve } from 'node:path';
import { z } from 'zod';
import { TorporError } from '#errors';
import { blobKey } from '#object-store';
import { findManifest, parseDocument } from './find-manifest.js';
import { documentIn, type ImageArchive, openArchive, unusableArchive } from './image-archive.js';
import { isImageName, localRegistry, parseImageName, plainName } from './image-name.js';
import { hostPlatform, indexSchema, platformName } from './oci.js';
import { type PackedImage, writeManifest } from './pack-image.js';
import type { PackedBlob } from './write-layer.js';

export type ImportRequest = {
  /** An OCI layout or a `docker save` archive: a folder, or a tar file that may be compressed. */
  path: string;
  /** Replaces the name that the archive gives its one image. */
  name?: string;
  /** Where the blobs are written. The caller removes it. */
  scratch: string;
};

type Found = { name: string | undefined; digest: string; blobs: PackedBlob[] };

const dockerManifestSchema = z.array(
  z.object({ Config: z.string(), RepoTags: z.array(z.string()).nullish(), Layers: z.array(z.string()) }),
);

/** Reads every image in an archive that is for this platform, once for each name that it has. */
export async function importImages({ path, name, scratch }: ImportRequest): Promise<PackedImage[]> {
  if (name !== undefined) parseImageName(name);
  const reader = new ArchiveReader(path, await openArchive(path, scratch), scratch);
  const found = await reader.images();
  if (found.length === 0) throw unusableArchive(path, `it has no image for ${platformName(hostPlatform)}`);
  if (name !== undefined && new Set(found.map(({ digest }) => digest)).size > 1) {
    throw new TorporError({
      code: 'INVALID_ARGUMENT',
      reason: 'SEVERAL_IMAGES',
      message: `${JSON.stringify(path)} holds several images, which cannot share one name. Leave the name out.`,
    });
  }
  const images = found.map(({ digest, blobs, ...own }) => {
    const known = [name, own.name].find((text) => text && isImageName(text)) ?? reader.defaultName;
    return { reference: `${known}@${digest}`, digest, blobs };
  });
  return [...new Map(images.map((image) => [image.reference, image])).values()];
}

class ArchiveReader {
  constructor(
    private readonly path: string,
    private readonly archive: ImageArchive,
    private readonly scratch: string,
  ) {}

  get defaultName(): string {
    return `${localRegistry}/${plainName(basename(resolve(this.path)).replace(/\.(tar|tgz)\b.*/, ''))}`;
  }

  /** Docker 25 and later write both files. The index comes first, since it keeps the image's own digest. */
  async images(): Promise<Found[]> {
    if (await this.archive('index.json')) return this.ociImages();
    if (await this.archive('manifest.json')) return this.dockerImages();
    throw unusableArchive(this.path, 'it has neither an index.json nor a manifest.json');
  }

  private async ociImages(): Promise<Found[]> {
    const found: Found[] = [];
    for (const { digest, platform, annotations } of (await this.read('index.json', indexSchema)).manifests) {
      if (platform && platformName(platform) !== platformName(hostPlatform)) continue;
      const image = await findManifest(digest, async (document) => documentIn(await this.blob(document)));
      const blobs: PackedBlob[] = [];
      for (const part of image.blobs) blobs.push(await this.blob(part));
      // Some tools put a whole name there, and others only the tag.
      const ref = annotations?.['org.opencontainers.image.ref.name'];
      const name = ref && !/[/:]/.test(ref) ? `${this.defaultName}:${ref}` : ref;
      found.push({ name: annotations?.['io.containerd.image.name'] ?? name, digest, blobs });
    }
    return found;
  }

  /** These have no manifest of their own, and so get one. */
  private async dockerImages(): Promise<Found[]> {
    const found: Found[] = [];
    for (const { Config, RepoTags, Layers } of await this.read('manifest.json', dockerManifestSchema)) {
      const config = await this.file(Config);
      const layers: PackedBlob[] = [];
      for (const layer of Layers) layers.push(await this.file(layer));
      const manifest = await writeManifest(this.scratch, config, layers);
      const blobs = [...new Map([...layers, config, manifest].map((blob) => [blob.digest, blob])).values()];
      for (const name of RepoTags?.length ? RepoTags : [undefined])
        found.push({ name, digest: manifest.digest, blobs });
    }
    return found;
  }

  private async read<T>(name: string, schema: z.ZodType<T>): Promise<T> {
    const document = parseDocument(await documentIn(await this.file(name)), schema);
    if (!document) throw unusableArchive(this.path, `its ${name} is not a list of images`);
    return document;
  }

  private async blob(digest: string): Promise<PackedBlob> {
    const blob = await this.file(blobKey(digest));
    if (blob.digest !== digest) throw unusableArchive(this.path, `its blob ${digest} is damaged`);
    return blob;
  }

  private async file(name: string): Promise<PackedBlob> {
    const file = await this.archive(name);
    if (!file) throw unusableArchive(this.path, `it lacks ${JSON.stringify(name.slice(0, 200))}`);
    return file;
  }
}
