import type { JsonValue } from '@bufbuild/protobuf';
import { problemAt, quote } from './place.js';
import type { Tree } from './tree.js';

/** Where no schema says what a value is, it is what YAML makes of it. */
export function freeFormJson(tree: Tree): JsonValue {
  if (tree.type === 'list') return tree.items.map(freeFormJson);
  if (tree.type === 'mapping')
    return Object.fromEntries(tree.entries.map(({ key, value }) => [key, freeFormJson(value)]));
  const { value, text, place } = tree;
  if (typeof value !== 'number') return value === null || typeof value === 'boolean' ? value : text;
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  throw problemAt(
    place,
    `${quote(text)} is no number that JSON can hold exactly. If it is text, put it in quotes.`,
  );
}
