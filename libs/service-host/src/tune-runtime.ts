import { setFlagsFromString } from 'node:v8';
import { configureTextEncoding, getTextEncoding } from '@bufbuild/protobuf/wire';

export function tuneRuntime(): void {
  // TextEncoder allocates outside the heap for every string, which is much of what encoding a record costs.
  configureTextEncoding({ ...getTextEncoding(), encodeUtf8: (text) => Buffer.from(text) });
  // On a large machine V8 lets garbage reach three times the live heap, and a burst of work would leave it so.
  setFlagsFromString('--heap-growing-percent=30');
}
