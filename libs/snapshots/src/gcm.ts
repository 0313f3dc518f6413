import { createCipheriv, createDecipheriv } from 'node:crypto';

export const cipher = 'aes-256-gcm';
export const nonceBytes = 12;
export const tagBytes = 16;

export type Key = { secret: Uint8Array };

/** The pieces of the ciphertext, and then its tag, which also vouches for `context`. */
export function encrypt({ secret }: Key, nonce: Buffer, context: Buffer, plain: Buffer[]): Buffer[] {
  const stream = createCipheriv(cipher, secret, nonce).setAAD(context);
  return [...plain.map((piece) => stream.update(piece)), stream.final(), stream.getAuthTag()];
}

/** Undefined unless these very bytes were encrypted with this key, nonce and context. */
export function decrypt(
  { secret }: Key,
  nonce: Buffer,
  context: Buffer,
  encrypted: Buffer,
): Buffer | undefined {
  if (encrypted.length < tagBytes || nonce.length !== nonceBytes) return undefined;
  const stream = createDecipheriv(cipher, secret, nonce, { authTagLength: tagBytes });
  const plain = stream
    .setAAD(context)
    .setAuthTag(encrypted.subarray(-tagBytes))
    .update(encrypted.subarray(0, -tagBytes));
  try {
    stream.final();
    return plain;
  } catch {
    return undefined;
  }
}

/** A chunk's place is its nonce: the pack's random name, then the offset. No place is written twice. */
export function placeOf(packKey: string, offset: number): [nonce: Buffer, context: Buffer] {
  const nonce = Buffer.alloc(nonceBytes);
  nonce.write(packKey.slice(-16), 'hex');
  nonce.writeUInt32BE(offset % 2 ** 32, 8);
  return [nonce, Buffer.from(packKey)];
}
