import type { JsonValue } from '@bufbuild/protobuf';

/** Protobuf's decoders stop at a depth of 100, so the log could take a deeper value and never give it back. */
const deepest = 16;

export const nestingRule = `must not be nested more than ${deepest} deep`;

export const isTooDeep = (value: JsonValue | undefined, levels = deepest): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (levels === 0 || Object.values(value).some((inner) => isTooDeep(inner, levels - 1)));
