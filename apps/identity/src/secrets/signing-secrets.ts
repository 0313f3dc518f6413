// The secrets with which Torpor signs what it sends to a webhook or a blueprint.
import { randomBytes } from 'node:crypto';
import { type Timestamp, timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import { type Signer, secretIdsOf } from '#domain';
import type { Values } from './values.js';

const defaultOverlapSeconds = 24 * 3600;

/** `secret` is shown to the caller once, and `values` go to the vault. */
export function newSigningSecret(): { secret: string; values: Values } {
  const key = randomBytes(32);
  return { secret: `whsec_${key.toString('base64')}`, values: new Map([['key', key]]) };
}

/** Until when a secret that is replaced now goes on signing beside its successor. */
export const overlapEndAfter = (seconds = defaultOverlapSeconds): Timestamp | undefined =>
  seconds > 0 ? timestampFromMs(Date.now() + seconds * 1000) : undefined;

/** The ids in the vault of those that sign now, the newest first. */
export function signingSecretIds(signer: Signer & { overlapEndTime?: Timestamp }): string[] {
  const overlaps = signer.overlapEndTime && timestampMs(signer.overlapEndTime) > Date.now();
  return overlaps ? secretIdsOf(signer) : [signer.valueId];
}
