import { documentKindOf, type Kind, type Resource } from '../kinds/kind.js';
import { decodeText } from './decode-text.js';
import { problemAt, quote, suggest } from './place.js';
import { expectShape, type Places, toMessage } from './to-message.js';
import { type Tree, treesOf } from './tree.js';

export type ManifestDocument<Of extends Kind> = { kind: Of; resource: Resource; places: Places };

function documentOf<Of extends Kind>(tree: Tree, kinds: Of[], implied?: Of): ManifestDocument<Of> {
  const mapping = expectShape(tree, 'mapping', 'a document');
  const names = kinds.map(documentKindOf);
  const named = mapping.entries.find(({ key }) => key === 'kind');
  const written = named && expectShape(named.value, 'scalar', '"kind"').text;
  const kind = written === undefined ? implied : kinds[names.indexOf(written)];
  if (!kind) {
    throw named
      ? problemAt(
          named.place,
          `this command takes no kind ${quote(written ?? '')}. ${suggest(written ?? '', names)}`,
        )
      : problemAt(tree.place, `this document needs a "kind": one of ${names.join(', ')}.`);
  }
  const entries = mapping.entries.filter((entry) => entry !== named);
  const { message, places } = toMessage(kind.schema, { ...mapping, entries });
  return { kind, resource: message, places };
}

/** A document is one resource, or a list of them as `get -o` prints it. */
function documentsOf<Of extends Kind>(tree: Tree, kinds: Of[]): ManifestDocument<Of>[] {
  const onlyKind = kinds.length === 1 ? kinds[0] : undefined;
  const [only, ...others] = tree.type === 'mapping' ? tree.entries : [];
  const listed = only && kinds.find(({ list }) => list?.key === only.key);
  const isWrapped = only && others.length === 0 && (listed || only.key === 'items');
  const list = isWrapped ? expectShape(only.value, 'list', `"${only.key}"`) : tree;
  if (list.type !== 'list') return [documentOf(tree, kinds, onlyKind)];
  return list.items.map((item) => documentOf(item, kinds, listed ?? onlyKind));
}

/** Reads a YAML or JSON manifest. Where only one kind is expected, documents need not name it. */
export function parseManifest<Of extends Kind>(
  bytes: Buffer,
  file: string,
  kinds: Of[],
): ManifestDocument<Of>[] {
  const trees = treesOf(decodeText(bytes, file), file);
  if (trees.length === 0) throw problemAt(file, 'it holds no document.');
  return trees.flatMap((tree) => documentsOf(tree, kinds));
}
