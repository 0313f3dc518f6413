import { type StateFile, UnknownLayout } from './state-file.js';

/** What precedes a value in gVisor's state file. The elements of an array or a map share the first one's. */
export enum Tag {
  bool,
  int,
  uint,
  float32,
  float64,
  nil,
  reference,
  text,
  slice,
  array,
  map,
  struct,
  noFields,
  fields,
  interface,
  complex64,
  complex128,
  type,
}

enum TypeTag {
  named,
  pointer,
  array,
  slice,
  map,
  nil,
}

const maxDepth = 200;

/** Passes over a value whose tag has been read. Gives the type of a struct, or the object that a reference leads to. */
export function passOver(file: StateFile, tag: Tag, depth = 0): number {
  if (depth > maxDepth) throw new UnknownLayout();
  switch (tag) {
    case Tag.nil:
    case Tag.noFields:
      return 0;
    case Tag.bool:
    case Tag.int:
    case Tag.uint:
    case Tag.float32:
    case Tag.float64:
      return file.number();
    case Tag.complex64:
    case Tag.complex128:
      return file.number() + file.number();
    case Tag.text:
      file.skip(file.number());
      return 0;
    case Tag.slice:
      file.number();
      file.number();
      return passReference(file);
    case Tag.reference:
      return passReference(file);
    case Tag.array:
      passArray(file, depth);
      return 0;
    case Tag.map:
      passMap(file, () => {}, depth);
      return 0;
    case Tag.fields:
      for (let left = file.number(); left > 0; left--) passOver(file, file.number(), depth + 1);
      return 0;
    case Tag.struct: {
      const type = file.number();
      passOver(file, file.number(), depth + 1);
      return type;
    }
    case Tag.interface:
      passType(file);
      return passOver(file, file.number(), depth + 1);
    default:
      throw new UnknownLayout();
  }
}

/** Visits each entry with what `passOver` gives for its value, and with its key's type if that is a struct. */
export function passMap(file: StateFile, visit: (keyType: number, value: number) => void, depth = 0): void {
  let [keyTag, valueTag]: (Tag | undefined)[] = [];
  for (let left = file.number(); left > 0; left--) {
    keyTag ??= file.number();
    const key = passOver(file, keyTag, depth + 1);
    valueTag ??= file.number();
    visit(keyTag === Tag.struct ? key : 0, passOver(file, valueTag, depth + 1));
    if (isEmpty(keyTag) && isEmpty(valueTag)) return;
  }
}

const isEmpty = (tag: Tag): boolean => tag === Tag.nil || tag === Tag.noFields;

function passArray(file: StateFile, depth: number): void {
  const length = file.number();
  const tag = length > 0 ? file.number() : Tag.nil;
  if (!isEmpty(tag)) for (let left = length; left > 0; left--) passOver(file, tag, depth + 1);
}

function passReference(file: StateFile): number {
  const [object, steps] = [file.number(), file.number()];
  for (let left = steps; left > 0; left--) {
    // In zigzag form: an index, or the length of a field's name with a minus.
    const step = file.number();
    if (step % 2 === 1) file.skip((step + 1) / 2);
  }
  if (steps > 0) passType(file);
  return object;
}

function passType(file: StateFile): void {
  for (let left = 1; left > 0; ) {
    const tag: TypeTag = file.number();
    if (tag > TypeTag.nil) throw new UnknownLayout();
    if (tag === TypeTag.named || tag === TypeTag.array) file.number();
    if (tag === TypeTag.named || tag === TypeTag.nil) left--;
    if (tag === TypeTag.map) left++;
  }
}
