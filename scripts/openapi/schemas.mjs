// JSON Schemas of messages, in protobuf's JSON form.
import { getOption, ScalarType } from '@bufbuild/protobuf';
import { getComments } from '@bufbuild/protoplugin';
import { field as fieldRules, predefined } from '@bufbuild/protovalidate/gen/buf/validate/validate_pb.js';

const scalars = {
  [ScalarType.STRING]: { type: 'string' },
  [ScalarType.BYTES]: { type: 'string', contentEncoding: 'base64' },
  [ScalarType.BOOL]: { type: 'boolean' },
  [ScalarType.DOUBLE]: { type: 'number', format: 'double' },
  [ScalarType.INT32]: { type: 'integer', format: 'int32' },
  [ScalarType.UINT32]: { type: 'integer', format: 'int64', minimum: 0 },
  [ScalarType.INT64]: { type: 'string', format: 'int64', pattern: '^-?[0-9]+$' },
  [ScalarType.UINT64]: { type: 'string', format: 'uint64', pattern: '^[0-9]+$' },
};

const wellKnown = {
  'google.protobuf.Timestamp': { type: 'string', format: 'date-time' },
  'google.protobuf.Struct': { type: 'object', additionalProperties: true },
};

export const commentOf = (desc) => getComments(desc).leading?.replace(/\s+/g, ' ').trim() || undefined;

export const referenceTo = ({ typeName }) => ({ $ref: `#/components/schemas/${typeName}` });

/** These messages, and every message and enum that they can hold. */
function reachableFrom(messages) {
  const found = new Set(messages);
  for (const { fields = [] } of found) {
    for (const field of fields) {
      const type = field.message ?? field.enum;
      if (type && !type.typeName.startsWith('google.protobuf.')) found.add(type);
    }
  }
  return found;
}

function valueSchema(field) {
  const type = field.message ?? field.enum;
  if (type && !type.typeName.startsWith('google.protobuf.')) return referenceTo(type);
  const schema = type ? wellKnown[type.typeName] : scalars[field.scalar];
  if (!schema) throw new Error(`Add the type of ${field} to scripts/openapi/schemas.mjs.`);
  return schema;
}

/** What the rules of formats.proto say of a string. They are extensions, and so unknown fields here. */
function formatsOf({ type }, extensions) {
  const numbers = type.case === 'string' ? (type.value.$unknown ?? []).map(({ no }) => no) : [];
  return extensions
    .filter(({ number }) => numbers.includes(number))
    .flatMap((extension) => getOption(extension, predefined).cel)
    .map(({ message }) => `It ${message}.`);
}

function fieldSchema(field, extensions) {
  const rules = getOption(field, fieldRules);
  const rivals = field.oneof?.fields.filter((other) => other !== field).map(({ jsonName }) => jsonName) ?? [];
  const sentences = [
    commentOf(field),
    rules.required && 'Required in a request.',
    ...formatsOf(rules, extensions),
    rivals.length > 0 && `Not together with ${rivals.join(', ')}.`,
  ];
  const description = sentences.filter(Boolean).join(' ') || undefined;
  const value = valueSchema(field);
  if (field.fieldKind === 'list') return { type: 'array', items: value, description };
  if (field.fieldKind === 'map') return { type: 'object', additionalProperties: value, description };
  return { ...value, description };
}

/** The schemas that these methods need, by name. */
export function schemasOf(methods, extensions) {
  const answered = reachableFrom(methods.map(({ output }) => output));
  const schemaOf = (type) => {
    const description = commentOf(type);
    if (type.kind === 'enum') {
      const notes = type.values.filter(commentOf).map((value) => `- ${value.name}: ${commentOf(value)}`);
      const text = [description, notes.join('\n')].filter(Boolean).join('\n\n') || undefined;
      return { type: 'string', description: text, enum: type.values.map(({ name }) => name) };
    }
    // The rules bind requests alone, so a message that can also be an answer promises no field.
    const required = type.fields.filter(
      (field) => !answered.has(type) && getOption(field, fieldRules).required,
    );
    return {
      type: 'object',
      description,
      required: required.length > 0 ? required.map(({ jsonName }) => jsonName) : undefined,
      properties: Object.fromEntries(
        type.fields.map((field) => [field.jsonName, fieldSchema(field, extensions)]),
      ),
    };
  };
  const types = [...reachableFrom(methods.flatMap(({ input, output }) => [input, output]))];
  types.sort((a, b) => (a.typeName < b.typeName ? -1 : 1));
  return Object.fromEntries(types.map((type) => [type.typeName, schemaOf(type)]));
}
