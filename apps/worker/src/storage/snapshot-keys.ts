import { Injectable } from '@nestjs/common';
import type { Identity } from '#domain';
import { messageOf, TorporError } from '#errors';
import { Bus } from '#messaging';
import { type SavedState, SnapshotKeyService } from '#protocol';
import type { Keyring } from '#snapshots';

const { getStartKeys, getUploadKeys } = SnapshotKeyService.method;

/** An external volume's content is read in the volume's name, and with keys that it fetches itself. */
export type Start = { actor: Identity; epoch: number; signal: AbortSignal; fetchKeys?(): Promise<Keyring> };

/** Fetches the keys for one download or upload. Nothing keeps them afterwards. */
@Injectable()
export class SnapshotKeys {
  constructor(private readonly bus: Bus) {}

  /** Lacks those that the vault lacks. */
  async forStart({ actor, epoch, signal, fetchKeys }: Start, { keyIds }: SavedState): Promise<Keyring> {
    if (Object.keys(keyIds).length === 0) return [];
    if (fetchKeys) return fetchKeys();
    const call = this.bus.call(getStartKeys, { actor, epoch }, { signal, repeatable: true });
    return (await call.catch(notFetched)).keys;
  }

  async forUpload(actor: Identity, snapshotId: string, signal: AbortSignal): Promise<Keyring> {
    const call = this.bus.call(getUploadKeys, { actor, snapshotId }, { signal, repeatable: true });
    return (await call.catch(notFetched)).keys;
  }
}

/** Whatever keeps identity from answering, it is no fault of the actor's. */
export function notFetched(cause: unknown): never {
  const message = `the keys of its snapshot could not be fetched. ${messageOf(cause)}`;
  throw new TorporError({ code: 'UNAVAILABLE', reason: 'KEYS_UNAVAILABLE', message, cause });
}
