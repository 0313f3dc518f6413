import { isReflectList, type ReflectMessage } from '@bufbuild/protobuf/reflect';
import type { Violation } from './violations.js';
import { messagesIn, valuesIn } from './walk.js';

const maxEntries = 1000;
const maxValues = 100_000;

/** Far above what any rule allows. Validating such a request would take seconds, or overflow the stack. */
export function excess(request: ReflectMessage): Violation | undefined {
  let values = 0;
  for (const [path, value] of valuesIn(request)) {
    if (isReflectList(value) && value.size > maxEntries) {
      return { path, cause: `has ${value.size} entries, and no list may have more than ${maxEntries}` };
    }
    if (++values > maxValues) return { path: '', cause: `a request may hold at most ${maxValues} values` };
  }
  return undefined;
}

/** A field from a newer client may change what it asks for, so ignoring it is not safe. */
export function* unknownFields(request: ReflectMessage): Generator<Violation> {
  for (const [path, message] of messagesIn(request)) {
    for (const number of new Set(message.getUnknown()?.map((field) => field.no))) {
      yield { path, cause: `unknown field number ${number} in ${message.desc.typeName}` };
    }
  }
}

/** Neither a process's arguments and environment nor Postgres can hold a NUL. */
export function* nulCharacters(request: ReflectMessage): Generator<Violation> {
  for (const [path, value] of valuesIn(request)) {
    if (typeof value === 'string' && value.includes('\0')) {
      yield { path, cause: 'must not contain a NUL character' };
    }
  }
}
