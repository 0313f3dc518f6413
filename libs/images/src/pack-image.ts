import { mkdir, realpath, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { TorporError } from '#errors';
import { appDirectory, appEntries } from './app-layer.js';
import { defaultPath, hostPlatform, mediaTypes } from './oci.js';
import { ProgramLayer } from './program-layer.js';
import { type PackedBlob, writeBlob, writeLayer } from './write-layer.js';

export type PackRequest = {
  /** Becomes /app, the working directory. */
  directory: string;
  /** Names on PATH, or paths. */
  programs: readonly string[];
  /** Where the blobs are written. The caller removes it. */
  scratch: string;
};

export type PackedImage = {
  reference: string;
  digest: string;
  /** The layers, the config, and the manifest last: stored in this order, an image is never seen in part. */
  blobs: PackedBlob[];
};

/** Makes an OCI image from a folder and programs of this machine. The same input gives the same digest. */
export async function packImage({ directory, programs, scratch }: PackRequest): Promise<PackedImage> {
  const folder = await checkedFolder(directory, scratch);
  const programLayer = await ProgramLayer.of(programs);
  const layers = [
    await writeLayer(scratch, programLayer.files.entries()),
    await writeLayer(scratch, appEntries(folder)),
  ];
  const { libraryPath } = programLayer;
  const libraryEnv = libraryPath.length > 0 ? [`LD_LIBRARY_PATH=${libraryPath.join(':')}`] : [];
  const config = await writeJson(scratch, {
    ...hostPlatform,
    config: { Env: [defaultPath, ...libraryEnv], WorkingDir: `/${appDirectory}` },
    rootfs: { type: 'layers', diff_ids: layers.map(({ digest }) => digest) },
  });
  const manifest = await writeJson(scratch, {
    schemaVersion: 2,
    mediaType: mediaTypes.manifest,
    config: descriptorOf(mediaTypes.config, config),
    layers: layers.map((layer) => descriptorOf(mediaTypes.layer, layer)),
  });
  return {
    reference: `torpor.local/${imageName(directory)}@${manifest.digest}`,
    digest: manifest.digest,
    blobs: [...layers, config, manifest],
  };
}

const writeJson = (scratch: string, value: object): Promise<PackedBlob> =>
  writeBlob(scratch, [Buffer.from(JSON.stringify(value))]);

const descriptorOf = (mediaType: string, { digest, size }: PackedBlob): object => ({
  mediaType,
  digest,
  size,
});

const imageName = (directory: string): string =>
  basename(resolve(directory))
    .toLowerCase()
    .slice(0, 64)
    .match(/[a-z0-9]+/g)
    ?.join('-') ?? 'app';

async function checkedFolder(directory: string, scratch: string): Promise<string> {
  const refusal = (problem: string): TorporError =>
    new TorporError({
      code: 'INVALID_ARGUMENT',
      reason: 'UNUSABLE_FOLDER',
      message: `Cannot pack ${JSON.stringify(directory)}: ${problem}. Name the folder that holds your program.`,
    });
  const stats = await stat(directory).catch(() => undefined);
  if (!stats?.isDirectory()) throw refusal(stats ? 'it is not a folder' : 'there is no such folder');
  const folder = await realpath(directory);
  await mkdir(scratch, { recursive: true });
  if (join(await realpath(scratch), '/').startsWith(join(folder, '/'))) {
    throw refusal(`it contains ${scratch}, where the image is being written`);
  }
  return folder;
}
