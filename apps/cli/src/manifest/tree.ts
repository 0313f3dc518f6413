import {
  type Alias,
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  type Node,
  visit,
  type YAMLMap,
} from 'yaml';
import { limits } from './limits.js';
import { parseYaml, tooDeep, tooManyValues } from './parse-yaml.js';
import { type Place, problemAt, quote } from './place.js';

/** `text` is what was written, and `value` what YAML makes of it. The schema decides which is meant. */
export type Scalar = { type: 'scalar'; place: Place; text: string; value: unknown };
export type List = { type: 'list'; place: Place; items: Tree[] };
export type Mapping = { type: 'mapping'; place: Place; entries: Entry[] };
export type Entry = { key: string; place: Place; value: Tree };
/** A YAML document with its aliases and merge keys expanded. */
export type Tree = Scalar | List | Mapping;

export const isNull = (tree: Tree): boolean => tree.type === 'scalar' && tree.value === null;

/** An alias names the last anchor of that name before it. */
function aliasTargets(document: Document): Map<Alias, Node | undefined> {
  const anchors = new Map<string, Node>();
  const targets = new Map<Alias, Node | undefined>();
  visit(document, {
    Node(_, node) {
      if (isAlias(node)) targets.set(node, anchors.get(node.source));
      else if (node.anchor) anchors.set(node.anchor, node);
    },
  });
  return targets;
}

class TreeBuilder {
  private targets = new Map<Alias, Node | undefined>();
  private readonly used = { aliases: 0, values: 0, characters: 0 };

  constructor(private readonly placeOf: (offset: number) => Place) {}

  ofDocument(document: Document.Parsed): Tree {
    this.targets = aliasTargets(document);
    return this.of(document.contents, this.placeOf(document.range[0]), 0);
  }

  private of(node: unknown, parentPlace: Place, depth: number): Tree {
    const offset = (node as Node | null)?.range?.[0];
    const place = offset === undefined ? parentPlace : this.placeOf(offset);
    if (depth > limits.nesting) throw problemAt(place, tooDeep);
    if (isAlias(node)) return this.of(this.follow(node, place), place, depth);

    const text = isScalar(node) ? (node.source ?? '') : '';
    this.count(text, place);
    if (isSeq(node))
      return { type: 'list', place, items: node.items.map((item) => this.of(item, place, depth + 1)) };
    if (isMap(node)) return { type: 'mapping', place, entries: this.entriesOf(node, place, depth + 1) };
    return { type: 'scalar', place, text, value: isScalar(node) ? node.value : null };
  }

  private follow(alias: Alias, place: Place): Node {
    if (++this.used.aliases > limits.aliases) {
      throw problemAt(place, `aliases are used more often than the limit of ${limits.aliases} times.`);
    }
    const target = this.targets.get(alias);
    if (target) return target;
    throw problemAt(
      place,
      // Not quoted, since it may be a password.
      'no anchor comes before this alias in its own document. If it is text that begins with "*", put it in quotes.',
    );
  }

  private count(text: string, place: Place): void {
    this.used.characters += text.length;
    if (this.used.characters > limits.sizeMiB * 1024 * 1024) {
      throw problemAt(place, `aliases expand the file past the limit of ${limits.sizeMiB} MiB.`);
    }
    if (++this.used.values > limits.values) {
      throw problemAt(place, tooManyValues);
    }
  }

  private entriesOf(map: YAMLMap, place: Place, depth: number): Entry[] {
    const entries = new Map<string, Entry>();
    const merged: Tree[] = [];
    for (const pair of map.items) {
      const key = this.of(pair.key, place, depth);
      if (key.type !== 'scalar') throw problemAt(key.place, 'a key must be plain text.');
      const value = this.of(pair.value, key.place, depth);
      if (key.text === '<<') merged.push(value);
      else if (entries.has(key.text)) {
        throw problemAt(
          key.place,
          `${quote(key.text)} is given twice. Remove one, or put "---" between two documents.`,
        );
      } else entries.set(key.text, { key: key.text, place: key.place, value });
    }
    // The mapping's own keys win over merged ones, and an earlier merge over a later one.
    for (const source of merged.flatMap((tree) => (tree.type === 'list' ? tree.items : [tree]))) {
      if (source.type !== 'mapping') throw problemAt(source.place, '"<<" can only merge a mapping.');
      for (const entry of source.entries) if (!entries.has(entry.key)) entries.set(entry.key, entry);
    }
    return [...entries.values()];
  }
}

/** The documents of a YAML or JSON text, without the empty ones that a stray "---" makes. */
export function treesOf(text: string, file: string): Tree[] {
  const { documents, placeOf } = parseYaml(text, file);
  const builder = new TreeBuilder(placeOf);
  return documents.map((document) => builder.ofDocument(document)).filter((tree) => !isNull(tree));
}
