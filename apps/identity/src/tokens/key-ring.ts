import type { JWK } from 'jose';
import { TorporError } from '#errors';

/** Times are seconds since the epoch. */
export type PublicKey = { id: string; algorithm: string; publicJwk: JWK; createdAt: number };
export type ActiveKey = PublicKey & { privateJwk: JWK };
export type RetiredKey = PublicKey & { retiredAt: number };
export type KeyRing = { active: ActiveKey; retired: RetiredKey[] };

/** How far the clocks of Torpor and of a verifier may differ. */
export const clockSkewSeconds = 300;
const longestTokenSeconds = 3600;
const mostRetiredKeys = 100;

/** From then on, no token of this key can be valid. */
export const dropTimeOf = ({ retiredAt }: RetiredKey): number =>
  retiredAt + longestTokenSeconds + clockSkewSeconds;

export const withoutSpentKeys = ({ active, retired }: KeyRing, now: number): KeyRing => ({
  active,
  retired: retired.filter((key) => now < dropTimeOf(key)),
});

/** The former key loses its private half at once. */
export function rotated(ring: KeyRing, next: ActiveKey, now: number): KeyRing {
  const { active, retired } = withoutSpentKeys(ring, now);
  if (retired.length >= mostRetiredKeys) {
    throw new TorporError({
      code: 'RESOURCE_EXHAUSTED',
      reason: 'TOO_MANY_SIGNING_KEYS',
      message: `The key set holds ${mostRetiredKeys} retired keys, its limit. Rotate once the oldest is dropped; "torpor keys list" says when.`,
    });
  }
  const { privateJwk: _destroyed, ...former } = active;
  return { active: next, retired: [{ ...former, retiredAt: now }, ...retired] };
}
