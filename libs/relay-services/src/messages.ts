import { type Timestamp, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';

// See docs/relay-services.md and libs/sandbox/relay/messages.h. Snapshots store this format, so it only grows.
export enum Type {
  failed = 1,
  done,

  start = 16,
  attach,
  resume,
  listCommands,
  input,
  closeInput,
  resize,
  signal,
  received,
  leave,
  command,
  output,
  taken,
  exited,

  stat = 48,
  listFiles,
  read,
  remove,
  download,
  upload,
  total,
  entry,
  content,
  commit,
  finish,
}

export const headBytes = 4;
export const maxRequestBytes = 1024 * 1024;
export const maxAnswerBytes = 64 * 1024;
export const pieceBytes = 60 * 1024;

/** Those that a Timestamp can hold: the years 1 to 9999. */
const [earliestMs, latestMs] = [-62_135_596_800_000, 253_402_300_799_999];

export const garbled = (what: string): TorporError =>
  new TorporError({
    code: 'INTERNAL',
    reason: 'RELAY_VIOLATION',
    message: `The actor's sandbox broke the protocol: ${what}.`,
  });

export const number = (value: number | bigint, width: number): Buffer => {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64BE(BigInt.asUintN(64, BigInt(value)));
  return bytes.subarray(8 - width);
};

export const string = (text: string | Uint8Array): Buffer => Buffer.concat([Buffer.from(text), Buffer.of(0)]);

export const strings = (texts: string[]): Buffer =>
  Buffer.concat([number(texts.length, 4), ...texts.map(string)]);

export function* piecesOf(bytes: Uint8Array): Generator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += pieceBytes) yield bytes.subarray(at, at + pieceBytes);
}

/** A message from the sandbox, whose fields are taken in their order. */
export class Answer {
  constructor(
    readonly type: Type,
    private payload: Buffer,
  ) {}

  get unread(): number {
    return this.payload.length;
  }

  number(width: number): number {
    return this.take(width).readUIntBE(0, width);
  }

  bigint(): bigint {
    return this.take(8).readBigUInt64BE();
  }

  time(): Timestamp {
    return timestampFromMs(Math.min(latestMs, Math.max(earliestMs, Number(this.take(8).readBigInt64BE()))));
  }

  string(): Buffer {
    const length = this.payload.indexOf(0);
    if (length < 0) throw garbled('a string has no end');
    return this.take(length + 1).subarray(0, length);
  }

  rest(): Buffer {
    return this.take(this.payload.length);
  }

  expect(...types: Type[]): this {
    if (!types.includes(this.type)) throw garbled(`it sent a message of type ${this.type} out of turn`);
    return this;
  }

  private take(length: number): Buffer {
    if (length > this.payload.length) throw garbled('a message is too short');
    const taken = this.payload.subarray(0, length);
    this.payload = this.payload.subarray(length);
    return taken;
  }
}
