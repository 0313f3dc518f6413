import { isMessage } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import { isImageName } from '#images';
import { ActorTemplateSchema } from '#protocol';
import type { Session } from '../commands/session.js';
import type { Kind } from '../kinds/kind.js';
import { remark } from '../output/terminal.js';
import type { ManifestDocument } from './documents.js';

/** Has the server resolve each image that templates name without a digest, once for each atespace. */
export async function pinImages(session: Session, documents: ManifestDocument<Kind>[]): Promise<void> {
  const references = new Map<string, string>();

  async function pinned(atespace: string, name: string, place: string | undefined): Promise<string> {
    // What is no name either is left for validation to refuse.
    if (!isImageName(name)) return name;
    const known = references.get(`${atespace} ${name}`);
    if (known) return known;
    const { reference } = await session.client.images
      .resolveImage({ atespace, name })
      .catch((cause: unknown) => {
        if (!(cause instanceof TorporError)) throw cause;
        throw new TorporError({ ...cause, message: `${place}: ${cause.message}`, cause });
      });
    remark(`${name} is ${reference}`);
    references.set(`${atespace} ${name}`, reference);
    return reference;
  }

  for (const { resource, places } of documents) {
    if (!isMessage(resource, ActorTemplateSchema)) continue;
    const atespace = resource.metadata?.atespace ?? '';
    for (const [index, container] of resource.containers.entries()) {
      container.image = await pinned(atespace, container.image, places.get(`containers[${index}].image`));
    }
    for (const [index, { image }] of resource.volumes.entries()) {
      if (image)
        image.reference = await pinned(
          atespace,
          image.reference,
          places.get(`volumes[${index}].image.reference`),
        );
    }
  }
}
