import { toJson } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';
import { isImageName, namesImage } from '#images';
import { type Image, ImageSchema } from '#protocol';
import { paged, type TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { printDocument } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { remark, say } from '../output/terminal.js';
import { formatAge, formatBytes } from '../output/units.js';
import { run } from './run.js';

const storedAt = ({ storeTime }: Image): number => (storeTime ? timestampMs(storeTime) : 0);

const columns: Columns<Image> = {
  REFERENCE: ({ reference }) => reference,
  SIZE: ({ sizeBytes }) => formatBytes(Number(sizeBytes)),
  SOURCE: ({ pulled }) => (pulled ? 'registry' : 'upload'),
  AGE: (image) => formatAge((Date.now() - storedAt(image)) / 1000),
};

async function storedImages(client: TorporClient): Promise<Image[]> {
  const all: Image[] = [];
  const pages = paged(
    (page) => client.images.listImages(page),
    ({ images }) => images,
  );
  for await (const image of pages) all.push(image);
  return all.sort((a, b) => storedAt(b) - storedAt(a));
}

export const imageList = run(async ({ client, format }) => {
  const images = await storedImages(client);
  if (format) await printDocument({ images: images.map((image) => toJson(ImageSchema, image)) }, format);
  else if (images.length > 0) process.stdout.write(formatTable(columns, images));
  else remark('No images found.');
});

/** A digest means the image under all its names. */
function referencesMeant(text: string, stored: string[]): string[] {
  const exact = stored.filter((reference) => reference === text || reference.endsWith(`@${text}`));
  if (exact.length > 0) return exact;
  const named = stored.filter((reference) => isImageName(text) && namesImage(text, reference));
  if (named.length === 1) return named;
  if (named.length > 1)
    throw badInput(
      `${named.length} images are named "${text}". Give references, as "torpor image list" shows them.`,
    );
  const message = `There is no image "${text}". "torpor image list" shows those that are stored.`;
  throw new TorporError({ code: 'NOT_FOUND', reason: 'NOT_FOUND', message });
}

export const imageDelete = run(async ({ client }, texts) => {
  const stored = (await storedImages(client)).map(({ reference }) => reference);
  for (const reference of new Set(texts.flatMap((text) => referencesMeant(text, stored)))) {
    await client.images.deleteImage({ reference });
    say(`image ${reference} deleted`);
  }
});
