import { hkdfSync } from 'node:crypto';
import { snapshotIdOf, snapshotPrefix } from '#protocol';
import { keyMissing } from './failures.js';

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
