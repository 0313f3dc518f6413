import { createCipheriv, createDecipheriv, hkdfSync } from 'node:crypto';
import { snapshotIdOf, snapshotPrefix } from '#protocol';
import { keyMissing } from './failures.js';

export const cipher = 'aes-256-gcm';
export const nonceBytes = 12;
export const tagBytes = 16;

/** Opens the objects that one snapshot wrote. `keyId` names the atespace's key that it derives from. */
export type SnapshotKey = { snapshotId: string; keyId: string; secret: Uint8Array };

/** The keys at hand. A snapshot that has one here is accepted only encrypted with it. */
export type Keyring = readonly SnapshotKey[];

/** Each snapshot has its own, so that whoever may read one learns nothing of the atespace's others. */
export function deriveKey(root: { id: string; secret: Uint8Array }, snapshotId: string): SnapshotKey {
  const secret = new Uint8Array(hkdfSync('sha256', root.secret, '', `torpor-snapshot ${snapshotId}`, 32));
  return { snapshotId, keyId: root.id, secret };
}

export const keyForObject = (keys: Keyring, objectKey: string): SnapshotKey | undefined =>
  keys.find(({ snapshotId }) => snapshotId === snapshotIdOf(objectKey));

/** Call it before reading: without its key, a forged plain manifest would pass for an encrypted snapshot. */
export function requireKeys(keyIds: Record<string, string>, keys: Keyring): void {
  for (const [snapshotId, keyId] of Object.entries(keyIds)) {
    const objects = snapshotPrefix(snapshotId);
    if (keyForObject(keys, objects)?.keyId !== keyId) throw keyMissing(objects, keyId);
  }
}

/** The pieces of the ciphertext, and then its tag, which also vouches for `context`. */
export function encrypt({ secret }: SnapshotKey, nonce: Buffer, context: Buffer, plain: Buffer[]): Buffer[] {
  const stream = createCipheriv(cipher, secret, nonce).setAAD(context);
  return [...plain.map((piece) => stream.update(piece)), stream.final(), stream.getAuthTag()];
}

/** Undefined unless these very bytes were encrypted with this key, nonce and context. */
export function decrypt(
  { secret }: SnapshotKey,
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
