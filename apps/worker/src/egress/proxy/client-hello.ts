import { badRequest } from './refusals.js';

export const handshakeRecord = 22;
const clientHello = 1;
const serverNameExtension = 0;

/** Reads TLS's length-prefixed fields, and throws at the end of its bytes. */
class Reader {
  constructor(private bytes: Buffer) {}

  get isDone(): boolean {
    return this.bytes.length === 0;
  }

  take(length: number): Buffer {
    if (length > this.bytes.length) throw malformed();
    const taken = this.bytes.subarray(0, length);
    this.bytes = this.bytes.subarray(length);
    return taken;
  }

  number(length: number): number {
    return this.take(length).readUIntBE(0, length);
  }

  vector(lengthBytes: number): Buffer {
    return this.take(this.number(lengthBytes));
  }
}

const malformed = (): Error => badRequest('The TLS ClientHello is malformed.');

/** The first handshake message, which may be spread over records. Undefined until all of it is there. */
function firstMessage(bytes: Buffer): Buffer | undefined {
  const fragments: Buffer[] = [];
  for (let at = 0; at + 5 <= bytes.length && bytes[at] === handshakeRecord; ) {
    const end = at + 5 + bytes.readUInt16BE(at + 3);
    fragments.push(bytes.subarray(at + 5, end));
    at = end;
  }
  const message = Buffer.concat(fragments);
  return message.length >= 4 && message.length >= 4 + message.readUIntBE(1, 3) ? message : undefined;
}

/** The server name in a ClientHello: empty if it has none, undefined if more bytes are needed. */
export function serverNameIn(bytes: Buffer): string | undefined {
  const message = firstMessage(bytes);
  if (!message) return undefined;
  if (message[0] !== clientHello) throw malformed();
  const hello = new Reader(new Reader(message.subarray(1)).vector(3));
  // Its version and random bytes; then its session, ciphers and compression methods.
  hello.take(2 + 32);
  for (const lengthBytes of [1, 2, 1]) hello.vector(lengthBytes);
  const names: string[] = [];
  for (
    const extensions = new Reader(hello.isDone ? Buffer.alloc(0) : hello.vector(2));
    !extensions.isDone;
  ) {
    const [type, content] = [extensions.number(2), extensions.vector(2)];
    if (type !== serverNameExtension) continue;
    for (const list = new Reader(new Reader(content).vector(2)); !list.isDone; ) {
      if (list.number(1) !== 0) throw malformed();
      names.push(list.vector(2).toString('latin1'));
    }
  }
  // Of two names, the server might go by the one that was not judged.
  if (names.length > 1) throw malformed();
  return names[0] ?? '';
}
