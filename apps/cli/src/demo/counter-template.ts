import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fromJson } from '@bufbuild/protobuf';
import { parse } from 'yaml';
import { unlessAborted } from '#concurrency';
import { packImage } from '#images';
import { ActorTemplateSchema, awaitGoldenBuild, type Ref, type TorporClient, uploadImage } from '#sdk';
import { packageRoot } from '#toolchain';

const goldenWaitMs = 60_000;

type Options = {
  /** A directory to pack in, which is removed. */
  scratch: string;
  /** The atespace that owns the image. Default: it is for all. */
  imageOwner?: string;
  signal?: AbortSignal;
};

/** Makes a template of examples/counter, and waits for its golden snapshot. */
export async function createCounterTemplate(
  client: TorporClient,
  metadata: Ref,
  { scratch, imageOwner, signal }: Options,
): Promise<void> {
  const directory = join(packageRoot(), 'examples/counter');
  try {
    // This very Node, which need not be on the PATH.
    const image = await packImage({ directory, programs: [process.execPath], scratch });
    signal?.throwIfAborted();
    await uploadImage(client, image, imageOwner);
    const { kind: _, ...fields } = parse(await readFile(join(directory, 'template.yaml'), 'utf8'));
    const actorTemplate = fromJson(ActorTemplateSchema, { ...fields, metadata });
    for (const container of actorTemplate.containers) container.image = image.reference;
    await client.control.createActorTemplate({ actorTemplate });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
  // If this fails or takes too long, the actors simply boot afresh.
  const built = awaitGoldenBuild(client, metadata, goldenWaitMs);
  await (signal ? unlessAborted(built, signal) : built);
}
