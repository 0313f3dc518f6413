import { isMessage, type Message } from '@bufbuild/protobuf';
import {
  type ActorSettings,
  type ConfigMap,
  ConfigMapSchema,
  type Secret,
  SecretSchema,
  type TemplateSettings,
} from '#protocol';
import type { Violation } from './violations.js';

const maxKeys = 256;
const maxValueBytes = 1024 * 1024;

export const isValueSet = (message: Message): message is Secret | ConfigMap =>
  isMessage(message, SecretSchema) || isMessage(message, ConfigMapSchema);

/** A key becomes the name of a file. Protobuf's maps are plain objects, which cannot hold "__proto__". */
export const isValueKey = (key: string): boolean => /^(?!\.\.?$|__proto__$)[-\w.]{1,253}$/.test(key);

export const valueKeyRule =
  'a key is 1 to 253 letters, digits, "-", "_" and ".", and not ".", ".." or "__proto__"';

/** No violation repeats a bad key, which may be a value in the wrong place. */
export function* badValues(set: Secret | ConfigMap): Generator<Violation> {
  const fields = Object.entries<Record<string, string | Uint8Array>>(
    isMessage(set, SecretSchema)
      ? { string_data: set.stringData, data: set.data }
      : { data: set.data, binary_data: set.binaryData },
  );
  const keys = new Set<string>();
  let bytes = 0;
  for (const [path, values] of fields) {
    for (const [index, [key, value]] of Object.entries(values).entries()) {
      if (!isValueKey(key)) yield { path, cause: `key number ${index + 1} is not valid: ${valueKeyRule}` };
      else if (keys.has(key)) yield { path: `${path}["${key}"]`, cause: 'is also given as text. Remove one' };
      keys.add(key);
      bytes += Buffer.byteLength(value);
    }
  }
  if (keys.size === 0 || keys.size > maxKeys)
    yield { path: '', cause: `has ${keys.size} keys, and must have 1 to ${maxKeys}` };
  if (bytes > maxValueBytes)
    yield { path: '', cause: `has ${bytes} bytes of values, and may have at most ${maxValueBytes} (1 MiB)` };
}

export function* badMounts({ secrets, configMaps }: TemplateSettings | ActorSettings): Generator<Violation> {
  for (const [field, mounts] of Object.entries({ secrets, config_maps: configMaps })) {
    const directories = mounts.map(({ name, directory }) => directory || name);
    for (const [index, { name, directory, keys }] of mounts.entries()) {
      if (directories.indexOf(directory || name) < index)
        yield {
          path: `${field}[${index}]`,
          cause: 'has the directory of an earlier one. Give it a "directory" of its own',
        };
      if (!keys.every(isValueKey)) yield { path: `${field}[${index}].keys`, cause: valueKeyRule };
    }
  }
}
