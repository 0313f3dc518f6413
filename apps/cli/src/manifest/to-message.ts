import {
  type DescField,
  type DescMessage,
  fromJson,
  type JsonObject,
  type JsonValue,
  type Message,
} from '@bufbuild/protobuf';
import { StructSchema, TimestampSchema } from '@bufbuild/protobuf/wkt';
import { freeFormJson } from './free-form.js';
import { type Place, problemAt, quote, suggest } from './place.js';
import { scalarJson } from './scalars.js';
import { isNull, type Tree } from './tree.js';

/** Where each field was written, by its path in protobuf's names. The path "" is the document. */
export type Places = Map<string, Place>;

const shapes = { scalar: 'a single value', list: 'a list', mapping: 'a mapping of keys to values' };

export function expectShape<Type extends Tree['type']>(
  tree: Tree,
  type: Type,
  what: string,
): Tree & { type: Type } {
  if (tree.type === type) return tree as Tree & { type: Type };
  const hint = type === 'scalar' ? ' If it is text, put it in quotes.' : '';
  throw problemAt(
    tree.place,
    `${what} must be ${shapes[type]}, not ${isNull(tree) ? 'empty' : shapes[tree.type]}.${hint}`,
  );
}

function singleJson(field: DescField, tree: Tree, path: string, places: Places): JsonValue {
  const what =
    field.fieldKind === 'list' || field.fieldKind === 'map'
      ? `an entry of "${field.jsonName}"`
      : `"${field.jsonName}"`;
  if (field.message === StructSchema) return freeFormJson(expectShape(tree, 'mapping', what));
  if (field.message && field.message !== TimestampSchema) {
    return messageJson(field.message, tree, what, `${path}.`, places);
  }
  const scalar = expectShape(tree, 'scalar', what);
  // That is how YAML reads a password that begins with "#" or "&".
  if (field.proto.options?.debugRedact && isNull(scalar))
    throw problemAt(tree.place, `${what} has no value. Put it in quotes, also an empty one.`);
  const json = scalarJson(field, scalar);
  // Protobuf has the last word on ranges and formats; asking it here gives its refusal a line.
  const alone = field.fieldKind === 'list' ? [json] : field.fieldKind === 'map' ? { key: json } : json;
  try {
    fromJson(field.parent, { [field.jsonName]: alone });
  } catch {
    const hint = field.message ? ' Write a time with its seconds and offset: 2030-01-31T09:00:00Z.' : '';
    throw problemAt(tree.place, `${what} is out of range or malformed.${hint}`);
  }
  return json;
}

function fieldJson(field: DescField, tree: Tree, path: string, places: Places): JsonValue {
  const entryJson = (index: number | string, entry: Tree): JsonValue => {
    const entryPath = `${path}[${JSON.stringify(index)}]`;
    places.set(entryPath, entry.place);
    return singleJson(field, entry, entryPath, places);
  };
  const what = `"${field.jsonName}"`;
  switch (field.fieldKind) {
    case 'list':
      return expectShape(tree, 'list', what).items.map((item, index) => entryJson(index, item));
    case 'map':
      return Object.fromEntries(
        expectShape(tree, 'mapping', what).entries.map(({ key, value }) => [key, entryJson(key, value)]),
      );
    default:
      return singleJson(field, tree, path, places);
  }
}

/** Null leaves a field unset, as in protobuf JSON. But a bare `durableDir:` can only mean `durableDir: {}`. */
function nullJson(field: DescField, tree: Tree): JsonValue {
  const bare = tree.type === 'scalar' && tree.text === '';
  return bare && field.fieldKind === 'message' && field.message.fields.length === 0 ? {} : null;
}

function messageJson(
  schema: DescMessage,
  tree: Tree,
  what: string,
  prefix: string,
  places: Places,
): JsonObject {
  const json: JsonObject = {};
  for (const { key, place, value } of expectShape(tree, 'mapping', what).entries) {
    const field = schema.fields.find(({ name, jsonName }) => key === jsonName || key === name);
    if (!field) {
      const valid = schema.fields.map(({ name, jsonName }) => (key.includes('_') ? name : jsonName));
      throw problemAt(place, `${quote(key)} is not a key of ${schema.name}. ${suggest(key, valid)}`);
    }
    if (field.jsonName in json) {
      throw problemAt(place, `"${field.jsonName}" and "${field.name}" are the same key. Remove one.`);
    }
    const path = `${prefix}${field.name}`;
    places.set(path, place);
    json[field.jsonName] = isNull(value) ? nullJson(field, value) : fieldJson(field, value, path, places);
  }
  return json;
}

export function toMessage(schema: DescMessage, tree: Tree): { message: Message; places: Places } {
  const places: Places = new Map([['', tree.place]]);
  return { message: fromJson(schema, messageJson(schema, tree, 'a document', '', places)), places };
}
