const magic = 0xfd2fb528;
const maxBlockBytes = 128 * 1024;
const [runBlock, compressedBlock] = [1, 2];

/**
 * The most that these bytes can decompress to, by the headers of their blocks (RFC 8878, section 3.1.1).
 * Infinity unless they are exactly one frame.
 */
export function decompressedBound(frame: Buffer): number {
  if (frame.length < 5 || frame.readUInt32LE(0) !== magic) return Infinity;
  const flags = frame.readUInt8(4);
  const isSingleSegment = (flags & 0x20) !== 0;
  const sizeField = flags >> 6 === 0 ? Number(isSingleSegment) : 1 << (flags >> 6);
  const dictionaryField = (1 << (flags & 3)) >> 1;
  const checksumField = flags & 4;
  let position = 5 + Number(!isSingleSegment) + dictionaryField + sizeField;
  for (let bound = 0; position + 3 <= frame.length; ) {
    const header = frame.readUIntLE(position, 3);
    const [isLast, type, size] = [header & 1, (header >> 1) & 3, header >> 3];
    bound += type === compressedBlock ? maxBlockBytes : size;
    position += 3 + (type === runBlock ? 1 : size);
    if (isLast) return position + checksumField === frame.length ? bound : Infinity;
  }
  return Infinity;
}
