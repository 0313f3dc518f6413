import { type DescEnum, type DescField, type JsonValue, ScalarType } from '@bufbuild/protobuf';
import { problemAt, quote, suggest } from './place.js';
import type { Scalar } from './tree.js';

function enumOf(schema: DescEnum, { text, value, place }: Scalar, key: string): JsonValue {
  const known = schema.values.find(({ name, number }) => name === text || number === value);
  if (known) return known.name;
  const names = schema.values.filter(({ number }) => number !== 0).map(({ name }) => name);
  throw problemAt(place, `${quote(text)} is not a value of "${key}". ${suggest(text, names)}`);
}

function booleanOf({ text, place }: Scalar, key: string): boolean {
  if (/^(true|yes|on)$/i.test(text)) return true;
  if (/^(false|no|off)$/i.test(text)) return false;
  throw problemAt(place, `"${key}" must be true or false, not ${quote(text)}.`);
}

function integerOf({ text, value, place }: Scalar, key: string): string {
  if (/^[+-]?\d{1,20}$/.test(text)) return String(BigInt(text));
  if (Number.isSafeInteger(value)) return String(value);
  throw problemAt(place, `"${key}" must be a whole number, not ${quote(text)}.`);
}

/** Protobuf would take nearly any word, and store other bytes than were meant. */
function base64Of({ text, place }: Scalar, key: string): string {
  const compact = text.replace(/\s/g, '');
  if (Buffer.from(compact, 'base64').toString('base64') === compact) return compact;
  const forText = key === 'data' ? 'stringData' : 'data';
  throw problemAt(place, `a value of "${key}" must be base64, with its padding. Text goes in "${forText}".`);
}

/** The protobuf JSON form of a scalar. Where text is meant, 1.10, 010 and true stay as they were written. */
export function scalarJson(field: DescField, scalar: Scalar): JsonValue {
  if (field.enum) return enumOf(field.enum, scalar, field.jsonName);
  switch (field.scalar) {
    case ScalarType.BOOL:
      return booleanOf(scalar, field.jsonName);
    case ScalarType.BYTES:
      return base64Of(scalar, field.jsonName);
    case ScalarType.INT32:
    case ScalarType.INT64:
    case ScalarType.UINT32:
    case ScalarType.UINT64:
      return integerOf(scalar, field.jsonName);
    default:
      return scalar.text;
  }
}
