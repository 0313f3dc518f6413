import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, renameSync } from 'node:fs';
import { access, mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { SingleFlight } from '#concurrency';
import { isHostFault, isSystemError, messageOf, TorporError } from '#errors';
import { removeTree, syncTree } from '#file-trees';
import { blobKey, digestHex, digestPattern, type ObjectStore, readBlob } from '#object-store';
import { type ImageUser, resolveUser } from './image-user.js';
import { invalidImage } from './oci.js';
import { readImage, type StoredImage } from './read-image.js';
import { type ArchiveEntry, readLayer } from './read-layer.js';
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
  /** The user's home directory. */
  home: string;
};

type Description = Omit<UnpackedImage, 'rootfs'>;

/** Part of each directory's name: a release that unpacks differently unpacks again. */
const layoutVersion = 'v1';
const partialPrefix = 'partial-';
const entryOverheadBytes = 4096;

export type ImageCacheOptions = {
  store: ObjectStore;
  directory: string;
  /** Called before each write, which it may refuse by throwing a TorporError. */
  reserve?(bytes: number): Promise<void>;
};

/** Unpacks each image once. An image gets its name only when whole and synced. */
export class ImageCache {
  private readonly store: ObjectStore;
  private readonly directory: string;
  private readonly reserve: ImageCacheOptions['reserve'];
  private readonly loads = new SingleFlight<UnpackedImage>();

  constructor({ store, directory, reserve }: ImageCacheOptions) {
    this.store = store;
    this.directory = resolve(directory);
    this.reserve = reserve;
  }

  unpack(digest: string): Promise<UnpackedImage> {
    return this.loads.run(digest, () => this.load(digest));
  }

  /** Those of the images that are unpacked here. */
  digests(): string[] {
    const names = existsSync(this.directory) ? readdirSync(this.directory) : [];
    return names
      .map((name) => name.replace(`${layoutVersion}-`, 'sha256:'))
      .filter((name) => digestPattern.test(name));
  }

  /** The image is gone at once, so an `unpack` that follows never meets a part of it. */
  async remove(digest: string): Promise<void> {
    if (!existsSync(this.homeOf(digest))) return;
    const doomed = join(this.directory, partialPrefix + randomUUID());
    renameSync(this.homeOf(digest), doomed);
    await removeTree(doomed);
  }

  /** Removes what an earlier process left half made. Call it before the first `unpack`. */
  async removeLeftovers(): Promise<void> {
    await mkdir(this.directory, { recursive: true });
    for (const name of await readdir(this.directory))
      if (name.startsWith(partialPrefix)) await removeTree(join(this.directory, name));
  }

  private homeOf(digest: string): string {
    return join(this.directory, `${layoutVersion}-${digestHex(digest)}`);
  }

  private async load(digest: string): Promise<UnpackedImage> {
    const home = this.homeOf(digest);
    const rootfs = join(home, 'rootfs');
    const read = async (): Promise<UnpackedImage> => {
      await access(rootfs);
      return { ...(JSON.parse(await readFile(join(home, 'image.json'), 'utf8')) as Description), rootfs };
    };
    return read().catch(async (error) => {
      if (!isSystemError(error, 'ENOENT') && (error as Error).name !== 'SyntaxError') throw error;
      await this.remove(digest);
      await this.install(digest, home);
      return read();
    });
  }

  private async install(digest: string, home: string): Promise<void> {
    const image = await readImage(this.store, digest);
    await mkdir(this.directory, { recursive: true });
    // Its mode, 0700, keeps the other users of this machine away from the image's files.
    const partial = await mkdtemp(join(this.directory, partialPrefix));
    try {
      const description = await this.build(digest, image, partial).catch((error) => {
        if (error instanceof TorporError || isHostFault(error)) throw error;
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
      await this.reserve?.((await this.store.size(blobKey(layer))) ?? 0);
      await writeFile(download, readBlob(this.store, layer));
      await filesystem.apply(this.reserving(readLayer(download)));
      await rm(download);
    }
    const account = await resolveUser(rootfs, config?.User ?? '');
    await filesystem.finish();
    return {
      digest,
      blobs,
      entrypoint: config?.Entrypoint ?? [],
      command: config?.Cmd ?? [],
      env: config?.Env ?? [],
      workingDirectory: config?.WorkingDir || '/',
      ...account,
    };
  }

  private async *reserving(entries: AsyncIterable<ArchiveEntry>): AsyncGenerator<ArchiveEntry> {
    for await (const entry of entries) {
      await this.reserve?.(entry.header.size + entryOverheadBytes);
      yield entry;
    }
  }
}
