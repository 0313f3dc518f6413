import { TorporError } from '#errors';
import type { ObjectStore } from './object-store.js';

/** Names the event log that a store belongs to. Every store in use has it. */
export const claimKey = 'log-id';

/** Tells a store that lost an object from one that is not there, such as the empty directory under a mount. */
export async function requireClaim(store: ObjectStore): Promise<void> {
  if ((await store.size(claimKey)) !== undefined) return;
  throw new TorporError({
    code: 'UNAVAILABLE',
    reason: 'STORE_UNAVAILABLE',
    message:
      `The store lacks its object "${claimKey}", so it is not the one that holds the snapshots. ` +
      'Check that it is mounted, and that every service is given the same store.',
  });
}
