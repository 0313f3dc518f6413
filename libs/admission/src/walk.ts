import {
  isReflectList,
  isReflectMap,
  isReflectMessage,
  type ReflectMessage,
} from '@bufbuild/protobuf/reflect';
import { joinPath } from './violations.js';

/** Every message, list, map and scalar that is set, each before what it holds. */
export function* valuesIn(value: unknown, path = ''): Generator<[path: string, value: unknown]> {
  yield [path, value];
  if (isReflectList(value)) {
    for (const [index, item] of value.entries()) yield* valuesIn(item, `${path}[${index}]`);
  } else if (isReflectMap(value)) {
    for (const [key, item] of value) yield* valuesIn(item, `${path}[${JSON.stringify(String(key))}]`);
  } else if (isReflectMessage(value)) {
    for (const field of value.fields) {
      if (value.isSet(field)) yield* valuesIn(value.get(field), joinPath(path, field.name));
    }
  }
}

export function* messagesIn(root: ReflectMessage): Generator<[path: string, message: ReflectMessage]> {
  for (const [path, value] of valuesIn(root)) {
    if (isReflectMessage(value)) yield [path, value];
  }
}
