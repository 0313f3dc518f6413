import { toJson } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';
import { isImageName, namesImage } from '#images';
import { type Image, ImageSchema } from '#protocol';
import { listAll, type TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { run } from '../commands/run.js';
import { printDocument } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { remark, say } from '../output/terminal.js';
import { ageOf, formatBytes } from '../output/units.js';

const storedAt = ({ storeTime }: Image): number => (storeTime ? timestampMs(storeTime) : 0);

const columns: Columns<Image> = {
  REFERENCE: ({ reference }) => reference,
  SIZE: ({ sizeBytes }) => formatBytes(Number(sizeBytes)),
  SOURCE: ({ pulled }) => (pulled ? 'registry' : 'upload'),
  AGE: ({ storeTime }) => ageOf(storeTime),
  ATESPACE: ({ atespace }) => atespace,
};

async function storedImages(client: TorporClient, atespace?: string): Promise<Image[]> {
  const all: Image[] = [];
  const pages = listAll(client.images.listImages, { atespace });
  for await (const image of pages) if (atespace === undefined || image.atespace === atespace) all.push(image);
  return all.sort((a, b) => storedAt(b) - storedAt(a));
}

export const imageList = run(async ({ client, flags, format }) => {
  const images = await storedImages(client, flags.atespace);
  if (format) await printDocument({ images: images.map((image) => toJson(ImageSchema, image)) }, format);
  else if (images.length > 0) process.stdout.write(formatTable(columns, images));
  else remark('No images found.');
});

/** A digest means the image under all its names. */
function imagesMeant(text: string, stored: Image[]): Image[] {
  const exact = stored.filter(({ reference }) => reference === text || reference.endsWith(`@${text}`));
  const named = stored.filter(({ reference }) => isImageName(text) && namesImage(text, reference));
  const meant = exact.length > 0 ? exact : named;
  if (new Set(meant.map(({ atespace }) => atespace)).size > 1)
    throw badInput(
      `Several owners have an image "${text}". Name one with -a; -a '' means the shared images.`,
    );
  if (exact.length > 0 || named.length === 1) return meant;
  if (named.length > 1)
    throw badInput(
      `${named.length} images are named "${text}". Give references, as "torpor image list" shows them.`,
    );
  const message = `There is no image "${text}". "torpor image list" shows those that are stored.`;
  throw new TorporError({ code: 'NOT_FOUND', reason: 'NOT_FOUND', message });
}

export const imageDelete = run(async ({ client, flags }, texts) => {
  const stored = await storedImages(client, flags.atespace);
  for (const { atespace, reference } of new Set(texts.flatMap((text) => imagesMeant(text, stored)))) {
    await client.images.deleteImage({ atespace, reference });
    say(`image ${reference} deleted`);
  }
});
