/**
 * Gives the number of bytes. The two ranges must not overlap. `copy` and `set` go through shared memory word
 * by word, or byte by byte, while `fill` is a plain memcpy.
 */
export function copyBytes(source: Buffer, target: Buffer, place: number): number {
  if (source.length > 0) target.fill(source, place, place + source.length);
  return source.length;
}
