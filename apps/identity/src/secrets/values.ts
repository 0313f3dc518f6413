import { isUtf8 } from 'node:buffer';
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import { type ConfigMap, type Secret, StoredValuesSchema } from '#protocol';

/** One version's keys and their values. */
export type Values = Map<string, Buffer>;

type Fields = Pick<Secret, 'stringData' | 'data'>;

const format = 1;

export const valuesOf = ({ stringData, data }: Fields): Values =>
  new Map([
    ...Object.entries(stringData).map(([key, text]) => [key, Buffer.from(text)] as const),
    ...Object.entries(data).map(([key, bytes]) => [key, Buffer.from(bytes)] as const),
  ]);

/** Protobuf's decoders drop a leading byte-order mark from a string, and requests may hold no NUL in one. */
const isText = (value: Buffer): boolean =>
  isUtf8(value) && !value.includes(0) && !value.toString('utf8', 0, 3).startsWith('\uFEFF');

export const fieldsOf = (values: Values): Fields => ({
  stringData: Object.fromEntries(
    [...values].flatMap(([key, value]) => (isText(value) ? [[key, value.toString()]] : [])),
  ),
  data: Object.fromEntries([...values].filter(([, value]) => !isText(value))),
});

export const valuesOfConfigMap = ({ data, binaryData }: ConfigMap): Values =>
  valuesOf({ stringData: data, data: binaryData });

export function configMapFieldsOf(values: Values): Pick<ConfigMap, 'data' | 'binaryData'> {
  const { stringData, data } = fieldsOf(values);
  return { data: stringData, binaryData: data };
}

export const areEqual = (one: Values, other: Values): boolean =>
  one.size === other.size && [...one].every(([key, value]) => other.get(key)?.equals(value));

export function encodeValues(values: Values): Buffer {
  const sorted = [...values].map(([key, value]) => ({ key, value })).sort((a, b) => (a.key < b.key ? -1 : 1));
  return Buffer.from(toBinary(StoredValuesSchema, create(StoredValuesSchema, { format, values: sorted })));
}

export function decodeValues(bytes: Buffer): Values {
  const stored = fromBinary(StoredValuesSchema, bytes);
  if (stored.format <= format)
    return new Map(stored.values.map(({ key, value }) => [key, Buffer.from(value)]));
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'VAULT_TOO_NEW',
    message: `The vault holds values in the format ${stored.format}, from a newer Torpor. Run that version.`,
  });
}
