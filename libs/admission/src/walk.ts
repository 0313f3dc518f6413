import {
  isReflectList,
  isReflectMap,
  isReflectMessage,
  type ReflectMessage,
} from '@bufbuild/protobuf/reflect';
import { joinPath } from './violations.js';

/** Every message and scalar that is set, each parent before its fields. */
export function* valuesIn(value: unknown, path = ''): Generator<[path: string, value: unknown]> {
  if (isReflectList(value)) {
    for (const [index, item] of value.entries()) yield* valuesIn(item, `${path}[${index}]`);
  } else if (isReflectMap(value)) {
    for (const [key, item] of value) yield* valuesIn(item, `${path}[${JSON.stringify(String(key))}]`);
  } else {
    yield [path, value];
    if (!isReflectMessage(value)) return;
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
