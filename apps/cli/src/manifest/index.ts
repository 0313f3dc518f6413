import type { Kind } from '../kinds/kind.js';
import { inputName, readInput } from '../read-input.js';
import { type ManifestDocument, parseManifest } from './documents.js';
import { limits } from './limits.js';
import { problemAt } from './place.js';

export { pinImages } from './pin-images.js';
export { type ValidDocument, validate } from './validate.js';

/** `atespace` is given to the documents that name none. */
export async function readManifest<Of extends Kind>(
  path: string,
  kinds: Of[],
  atespace?: string,
): Promise<ManifestDocument<Of>[]> {
  const documents = parseManifest(await readInput(path, limits.sizeMiB), inputName(path), kinds);
  for (const {
    kind,
    resource: { metadata },
    places,
  } of documents) {
    if (!atespace || !kind.scoped || !metadata) continue;
    metadata.atespace ||= atespace;
    if (metadata.atespace !== atespace) {
      const place = places.get('metadata.atespace') ?? path;
      throw problemAt(place, `this document is for another atespace than "${atespace}". Make the two agree.`);
    }
  }
  return documents;
}
