import { writableKinds } from '../kinds/index.js';
import { nameOf } from '../kinds/kind.js';
import type { ValidDocument } from '../manifest/index.js';

/** By kind, except that a document follows the one that it needs: a tag its actor, a clone its tag. */
export function inDependencyOrder(documents: ValidDocument[]): ValidDocument[] {
  const waiting = new Map(
    documents
      .toSorted((a, b) => writableKinds.indexOf(a.kind) - writableKinds.indexOf(b.kind))
      .map((document) => [`${document.kind.noun} ${nameOf(document.resource.metadata)}`, document]),
  );
  const take = (label: string): ValidDocument[] => {
    const document = waiting.get(label);
    if (!document) return [];
    waiting.delete(label);
    const needed = [document.kind.manifest.needs?.(document.resource) ?? []].flat();
    return [...needed.flatMap(({ noun, ref }) => take(`${noun} ${nameOf(ref)}`)), document];
  };
  return [...waiting.keys()].flatMap(take);
}
