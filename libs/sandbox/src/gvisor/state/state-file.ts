import { fstatSync, readSync } from 'node:fs';

const magic = 'gVisorSF';
const digestBytes = 32;
const windowBytes = 256 * 1024;
export const chunkHeadBytes = 4;

export class UnknownLayout extends Error {}

/** The bytes of gVisor's uncompressed state file, which follow its header in chunks with a length each. */
export class StateFile {
  private readonly window = Buffer.allocUnsafe(windowBytes);
  private readonly words = new DataView(this.window.buffer, this.window.byteOffset);
  private readonly size: number;
  private windowStart = 0;
  private windowEnd = 0;
  private position = 0;
  private leftInChunk = 0;

  constructor(private readonly fd: number) {
    this.size = fstatSync(fd).size;
    const start = this.take(magic.length + 8);
    if (this.window.toString('latin1', start, start + magic.length) !== magic) throw new UnknownLayout();
    this.position += Number(this.window.readBigUInt64BE(start + magic.length)) + digestBytes;
  }

  /** Where in the file the next chunk begins. Undefined in the middle of one. */
  get nextChunk(): number | undefined {
    return this.leftInChunk === 0 ? this.position : undefined;
  }

  byte(): number {
    const { window } = this;
    const at = this.position - this.windowStart;
    // Nearly every chunk is of one byte.
    if (this.leftInChunk === 0 && this.position + 5 <= this.windowEnd && this.words.getUint32(at) === 1) {
      this.position += 5;
      return window[at + chunkHeadBytes] as number;
    }
    this.enterChunk();
    this.leftInChunk--;
    return window[this.take(1)] as number;
  }

  /** A varint. One beyond 2^53 loses its low bits. */
  number(): number {
    const first = this.byte();
    if (first < 128) return first;
    for (let value = first & 127, scale = 128; scale <= 2 ** 63; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new UnknownLayout();
  }

  /** What begins a graph: a varint of ten bytes, whose top bit says that objects follow. */
  count(): number {
    const bytes = Array.from({ length: 10 }, () => this.byte());
    if (bytes.pop() !== 1) throw new UnknownLayout();
    return bytes.reduceRight((value, byte) => value * 128 + (byte & 127), 0);
  }

  skip(bytes: number): void {
    for (let left = bytes; left > 0; ) {
      this.enterChunk();
      const step = Math.min(left, this.leftInChunk);
      this.position += step;
      this.leftInChunk -= step;
      left -= step;
    }
  }

  name(): string {
    const length = this.number();
    if (length > 4096) throw new UnknownLayout();
    return String.fromCharCode(...Array.from({ length }, () => this.byte()));
  }

  names(): string[] {
    const names: string[] = [];
    for (let left = this.number(); left > 0; left--) names.push(this.name());
    return names;
  }

  private enterChunk(): void {
    while (this.leftInChunk === 0) this.leftInChunk = this.words.getUint32(this.take(chunkHeadBytes));
  }

  /** Gives their place in the window. */
  private take(bytes: number): number {
    if (this.position + bytes > this.windowEnd) {
      if (this.position + bytes > this.size) throw new UnknownLayout();
      this.windowStart = this.position;
      this.windowEnd = this.position + readSync(this.fd, this.window, 0, windowBytes, this.position);
    }
    this.position += bytes;
    return this.position - bytes - this.windowStart;
  }
}
