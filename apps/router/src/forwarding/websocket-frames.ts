const closeOpcode = 0x8;

/** A Close frame with the status 1001, "going away". */
export const goingAwayFrame = Buffer.from([0x80 | closeOpcode, 2, 0x03, 0xe9]);

/** Follows the frames that a WebSocket server sends (RFC 6455, section 5.2), keeping only a frame's header. */
export class WebSocketFrames {
  private readonly header = Buffer.alloc(10);
  private headerBytes = 0;
  private payloadLeft = 0;
  private closed = false;

  /** Whether a Close frame is missing, and could follow what has been sent. */
  get awaitsClose(): boolean {
    return !this.closed && this.headerBytes === 0 && this.payloadLeft === 0;
  }

  follow(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; ) {
      const skipped = Math.min(this.payloadLeft, bytes.length - at);
      this.payloadLeft -= skipped;
      at += skipped;
      if (at < bytes.length) this.addToHeader(bytes.readUInt8(at++));
    }
  }

  private addToHeader(byte: number): void {
    this.header[this.headerBytes++] = byte;
    const length = this.payloadLength();
    if (length === undefined) return;
    this.closed ||= (this.header.readUInt8(0) & 0x0f) === closeOpcode;
    this.payloadLeft = length;
    this.headerBytes = 0;
  }

  /** Undefined until the header is whole. */
  private payloadLength(): number | undefined {
    if (this.headerBytes < 2) return undefined;
    const short = this.header.readUInt8(1) & 0x7f;
    if (short === 126) return this.headerBytes === 4 ? this.header.readUInt16BE(2) : undefined;
    if (short === 127) return this.headerBytes === 10 ? Number(this.header.readBigUInt64BE(2)) : undefined;
    return short;
  }
}
