import { mkdir, realpath, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { TorporError } from '#errors';
import { appDirectory, appEntries } from './app-layer.js';
import { localRegistry, plainName } from './image-name.js';
import { defaultPath, hostPlatform, mediaTypes } from './oci.js';
import { ProgramLayer } from './program-layer.js';
import { type LayerEntry, type PackedBlob, writeBlob, writeLayer } from './write-layer.js';

export type PackRequest = {
  /** Becomes /app, the working directory. */
  directory: string;
  /** Names on PATH, or paths. */
  programs: readonly string[];
  /** Where the blobs are written. The caller removes it. */
  scratch: string;
};

export type PackedImage = { reference: string; digest: string; blobs: PackedBlob[] };

export type ImageParts = {
  name: string;
  programLayer: ProgramLayer;
  app: AsyncIterable<LayerEntry>;
  env: string[];
};

/** Makes an OCI image from a folder and programs of this machine. The same input gives the same digest. */
export async function packImage({ directory, programs, scratch }: PackRequest): Promise<PackedImage> {
  const app = appEntries(await checkedFolder(directory, scratch));
  const name = plainName(basename(resolve(directory)));
  return writeImage(scratch, {
    name,
    programLayer: await ProgramLayer.of(programs),
    app,
    env: [defaultPath],
  });
}

export async function writeImage(
  scratch: string,
  { name, programLayer, app, env }: ImageParts,
): Promise<PackedImage> {
  const layers = [await writeLayer(scratch, programLayer.files.entries()), await writeLayer(scratch, app)];
  const { libraryPath } = programLayer;
  const libraryEnv = libraryPath.length > 0 ? [`LD_LIBRARY_PATH=${libraryPath.join(':')}`] : [];
  const config = await writeJson(scratch, {
    ...hostPlatform,
    config: { Env: [...env, ...libraryEnv], WorkingDir: `/${appDirectory}` },
    rootfs: { type: 'layers', diff_ids: layers.map(({ digest }) => digest) },
  });
  const manifest = await writeManifest(scratch, config, layers);
  return {
    reference: `${localRegistry}/${name}@${manifest.digest}`,
    digest: manifest.digest,
    blobs: [...layers, config, manifest],
  };
}

export const writeManifest = (
  scratch: string,
  config: PackedBlob,
  layers: PackedBlob[],
): Promise<PackedBlob> =>
  writeJson(scratch, {
    schemaVersion: 2,
    mediaType: mediaTypes.manifest,
    config: descriptorOf(mediaTypes.config, config),
    layers: layers.map((layer) => descriptorOf(mediaTypes.layer, layer)),
  });

const writeJson = (scratch: string, value: object): Promise<PackedBlob> =>
  writeBlob(scratch, [Buffer.from(JSON.stringify(value))]);

const descriptorOf = (mediaType: string, { digest, size }: PackedBlob): object => ({
  mediaType,
  digest,
  size,
});

export async function checkedFolder(directory: string, scratch: string): Promise<string> {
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
