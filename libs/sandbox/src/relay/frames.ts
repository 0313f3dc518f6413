import { TorporError } from '#errors';

// The relay's wire format: see docs/sandbox.md and relay/protocol.h. Snapshots store it, so it only grows.
export const protocolVersion = 1;
export const idBytes = 6;
export const maxRequestBytes = 1024 * 1024;
export const maxDataBytes = 64 * 1024;
export const windowBytes = 256 * 1024;
export const minDataCost = 512;
export const maxStreams = 4096;

const lengthBytes = 3;
const headerBytes = 1 + idBytes + lengthBytes;
const trailer = 0xa5;

export const FrameType = {
  hello: 1,
  run: 2,
  unsupported: 3,
  dial: 4,
  listen: 5,
  bind: 6,
  spawn: 7,
  attach: 8,
  opened: 9,
  data: 10,
  credit: 11,
  end: 12,
  reset: 13,
  signal: 14,
  resize: 15,
  exited: 16,
  serve: 17,
} as const;

export type Frame = { type: number; id: number; payload: Buffer };

export const violation = (what: string): TorporError =>
  new TorporError({
    code: 'INTERNAL',
    reason: 'RELAY_VIOLATION',
    message: `The sandbox's relay broke the protocol: ${what}.`,
  });

export function encodeNumber(value: number, width: number): Buffer {
  const bytes = Buffer.allocUnsafe(width);
  bytes.writeUIntBE(value, 0, width);
  return bytes;
}

export function decodeNumber(payload: Buffer, offset: number, width: number): number {
  if (payload.length < offset + width) throw violation('a frame is too short');
  return payload.readUIntBE(offset, width);
}

export function encodeFrame({ type, id, payload }: Frame): Buffer {
  const bytes = Buffer.allocUnsafe(headerBytes + payload.length + 1);
  bytes.writeUInt8(type, 0);
  bytes.writeUIntBE(id, 1, idBytes);
  bytes.writeUIntBE(payload.length, 1 + idBytes, lengthBytes);
  payload.copy(bytes, headerBytes);
  bytes.writeUInt8(trailer, bytes.length - 1);
  return bytes;
}

/** Enough to complete the longest frame that a host which died may have begun. */
export const padding = (): Buffer => Buffer.alloc(headerBytes + maxRequestBytes + 1);

/** Cuts untrusted bytes into frames, holding back at most one incomplete frame. */
export class FrameParser {
  private rest: Buffer = Buffer.alloc(0);
  private landmark?: Buffer;

  /** For joining in mid-frame: drops all that comes before the frame whose payload begins with this. */
  skipTo(landmark: Buffer): void {
    this.landmark = landmark;
  }

  *parse(chunk: Buffer): Generator<Frame> {
    this.rest = this.rest.length === 0 ? chunk : Buffer.concat([this.rest, chunk]);
    if (this.landmark) {
      const at = this.rest.indexOf(this.landmark, headerBytes);
      this.rest = this.rest.subarray(at < 0 ? -(headerBytes + this.landmark.length) : at - headerBytes);
      if (at < 0) return;
      this.landmark = undefined;
    }
    while (this.rest.length >= headerBytes) {
      const bytes = this.rest;
      const length = bytes.readUIntBE(1 + idBytes, lengthBytes);
      if (length > maxDataBytes) throw violation(`a frame of ${length} bytes is too long`);
      const end = headerBytes + length;
      if (bytes.length <= end) return;
      if (bytes[end] !== trailer) throw violation('a frame lacks its trailer');
      this.rest = bytes.subarray(end + 1);
      // A copy, or a few bytes that wait for a slow reader would pin the whole chunk.
      const payload = Buffer.from(bytes.subarray(headerBytes, end));
      yield { type: bytes.readUInt8(0), id: bytes.readUIntBE(1, idBytes), payload };
    }
  }
}
