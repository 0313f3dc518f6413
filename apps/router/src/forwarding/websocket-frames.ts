const opcodes = { close: 0x8, ping: 0x9, pong: 0xa };
const finalBit = 0x80;
const maskBit = 0x80;
const longestControlPayload = 125;

const controlFrame = (opcode: number, payload: Buffer): Buffer =>
  Buffer.concat([Buffer.of(finalBit | opcode, payload.length), payload]);

export const closeCodes = { goingAway: 1001, policyViolation: 1008, tryAgainLater: 1013 };

export const closeFrame = (code: number, reason = ''): Buffer =>
  controlFrame(opcodes.close, Buffer.concat([Buffer.of(code >> 8, code & 0xff), Buffer.from(reason)]));

export const goingAwayFrame: Buffer = closeFrame(closeCodes.goingAway);

/** A server's answer to a whole ping frame. */
export function pongFor(ping: Buffer): Buffer {
  const mask = ping.readUInt8(1) & maskBit ? ping.subarray(2, 6) : undefined;
  const payload = Buffer.from(ping.subarray(mask ? 6 : 2));
  if (mask) for (const [at, byte] of payload.entries()) payload[at] = byte ^ mask.readUInt8(at % 4);
  return controlFrame(opcodes.pong, payload);
}

/** A whole ping or pong, or any part of another frame. */
export type Piece = { kind: 'ping' | 'pong' | 'message'; bytes: Buffer };

type Header = { size: number; payloadSize: number };

/** Undefined until it is whole. */
function headerOf(bytes: Buffer): Header | undefined {
  if (bytes.length < 2) return undefined;
  const short = bytes.readUInt8(1) & ~maskBit;
  const size = 2 + (short === 127 ? 8 : short === 126 ? 2 : 0) + (bytes.readUInt8(1) & maskBit ? 4 : 0);
  if (bytes.length < size) return undefined;
  if (short === 127) return { size, payloadSize: Number(bytes.readBigUInt64BE(2)) };
  return { size, payloadSize: short === 126 ? bytes.readUInt16BE(2) : short };
}

/** One that is malformed counts as a message, so that the other end gets to refuse it. */
function kindOf(frame: Buffer): Piece['kind'] {
  if ((frame.readUInt8(1) & ~maskBit) > longestControlPayload) return 'message';
  if (frame[0] === (finalBit | opcodes.ping)) return 'ping';
  return frame[0] === (finalBit | opcodes.pong) ? 'pong' : 'message';
}

/** Follows one direction of a WebSocket (RFC 6455, section 5.2), holding back at most a header, a ping or a pong. */
export class WebSocketFrames {
  private rest: Buffer = Buffer.alloc(0);
  private payloadLeft = 0;
  private closed = false;

  /** Whether a Close frame is missing, and a control frame could follow what has been sent. */
  get awaitsClose(): boolean {
    return !this.closed && this.rest.length === 0 && this.payloadLeft === 0;
  }

  /** Messages that follow each other come as one piece. */
  follow(chunk: Buffer): Piece[] {
    const bytes = this.rest.length > 0 ? Buffer.concat([this.rest, chunk]) : chunk;
    const pieces: Piece[] = [];
    let [from, at] = [0, 0];
    const cut = (kind: Piece['kind']): void => {
      if (at > from) pieces.push({ kind, bytes: bytes.subarray(from, at) });
      from = at;
    };
    for (;;) {
      const skipped = Math.min(this.payloadLeft, bytes.length - at);
      this.payloadLeft -= skipped;
      at += skipped;
      const frame = bytes.subarray(at);
      const header = headerOf(frame);
      if (!header) break;
      const [kind, size] = [kindOf(frame), header.size + header.payloadSize];
      if (kind === 'message') {
        this.closed ||= (frame.readUInt8(0) & 0x0f) === opcodes.close;
        this.payloadLeft = size;
        continue;
      }
      if (frame.length < size) break;
      cut('message');
      at += size;
      cut(kind);
    }
    cut('message');
    this.rest = Buffer.from(bytes.subarray(at));
    return pieces;
  }
}
