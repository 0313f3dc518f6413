import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { isSystemError, messageOf, TorporError } from '#errors';
import { removeTree, syncTree } from '#file-trees';
import { digestHex, type ObjectStore, readBlob } from '#object-store';
import { type ImageUser, resolveUser } from './image-user.js';
import { invalidImage } from './oci.js';
import { readImage, type StoredImage } from './read-image.js';
import { readLayer } from './read-layer.js';
import { RootFilesystem } from './root-filesystem.js';

export type UnpackedImage = {
  digest: string;
  rootfs: string;
  /** The digests of every blob that the image needs: any index, the manifest, the config, the layers. */
  blobs: string[];
  entrypoint: string[];
  command: string[];
  env: string[];
  workingDirectory: string;
  user: ImageUser;
};

type Description = Omit<UnpackedImage, 'rootfs'>;

/** Part of each directory's name: a release that unpacks differently unpacks again. */
const layoutVersion = 'v1';
const partialPrefix = 'partial-';
const abandonedAfterMilliseconds = 6 * 60 * 60 * 1000;
const hostFaults = ['ENOSPC', 'EDQUOT', 'EIO', 'EROFS', 'EMFILE', 'ENFILE', 'ENOMEM'];

/** Unpacks each image once. An image gets its name only when whole and synced, so processes may share a directory. */
export class ImageCache {
  private readonly store: ObjectStore;
  private readonly directory: string;
  private readonly underWay = new Map<string, Promise<UnpackedImage>>();

  constructor({ store, directory }: { store: ObjectStore; directory: string }) {
    this.store = store;
    this.directory = resolve(directory);
  }

  unpack(digest: string): Promise<UnpackedImage> {
    const image = this.underWay.get(digest) ?? this.load(digest).finally(() => this.underWay.delete(digest));
    this.underWay.set(digest, image);
    return image;
  }

  private async load(digest: string): Promise<UnpackedImage> {
    const home = join(this.directory, `${layoutVersion}-${digestHex(digest)}`);
    const read = (): Promise<string> => readFile(join(home, 'image.json'), 'utf8');
    const description = await read().catch(async (error) => {
      if (!isSystemError(error, 'ENOENT')) throw error;
      await this.install(digest, home);
      return read();
    });
    return { ...(JSON.parse(description) as Description), rootfs: join(home, 'rootfs') };
  }

  private async install(digest: string, home: string): Promise<void> {
    const image = await readImage(this.store, digest);
    await mkdir(this.directory, { recursive: true });
    await this.removeAbandoned();
    // Its mode, 0700, keeps the other users of this machine away from the image's files.
    const partial = await mkdtemp(join(this.directory, partialPrefix));
    try {
      const description = await this.build(digest, image, partial).catch((error) => {
        if (error instanceof TorporError || isSystemError(error, ...hostFaults)) throw error;
        throw invalidImage(digest, messageOf(error).replaceAll(join(partial, 'rootfs'), ''), error);
      });
      await writeFile(join(partial, 'image.json'), JSON.stringify(description));
      await syncTree(partial);
      await rename(partial, home).catch((error) => {
        if (!isSystemError(error, 'ENOTEMPTY', 'EEXIST')) throw error;
      });
    } finally {
      await removeTree(partial);
    }
  }

  private async build(
    digest: string,
    { blobs, layers, config }: StoredImage,
    partial: string,
  ): Promise<Description> {
    const rootfs = join(partial, 'rootfs');
    const filesystem = new RootFilesystem(rootfs);
    const download = join(partial, 'layer');
    for (const layer of layers) {
      // By way of a file, so that a layer is verified before any of it is used.
      await writeFile(download, readBlob(this.store, layer));
      await filesystem.apply(readLayer(download));
      await rm(download);
    }
    const user = await resolveUser(rootfs, config?.User ?? '');
    await filesystem.finish();
    return {
      digest,
      blobs,
      entrypoint: config?.Entrypoint ?? [],
      command: config?.Cmd ?? [],
      env: config?.Env ?? [],
      workingDirectory: config?.WorkingDir || '/',
      user,
    };
  }

  private async removeAbandoned(): Promise<void> {
    for (const name of await readdir(this.directory)) {
      if (!name.startsWith(partialPrefix)) continue;
      const path = join(this.directory, name);
      const stats = await stat(path).catch(() => undefined);
      if (stats && Date.now() - stats.mtimeMs > abandonedAfterMilliseconds) await removeTree(path);
    }
  }
}
