/** The end of an output, in bounded memory. */
export class LastBytes {
  private buffer = Buffer.alloc(0);
  private length = 0;
  private total = 0;

  constructor(private readonly limit: number) {}

  get bytes(): Buffer {
    return this.buffer.subarray(Math.max(0, this.length - this.limit), this.length);
  }

  get dropped(): bigint {
    return BigInt(this.total - this.bytes.length);
  }

  append(piece: Uint8Array): void {
    if (this.length + piece.length > this.buffer.length) {
      const kept = this.bytes;
      this.buffer = Buffer.concat([kept], 2 * kept.length + piece.length);
      this.length = kept.length;
    }
    this.buffer.set(piece, this.length);
    this.length += piece.length;
    this.total += piece.length;
  }
}
