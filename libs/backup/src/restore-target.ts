import { preconditionFailed } from '#domain';
import type { TorporError } from '#errors';
import { absentIf, apiErrors, patiently, streamName } from '#event-store';
import type { Nats } from '#messaging';
import { hasVault } from '#vault';
import { storeNotGiven } from './failures.js';
import type { Manifest } from './format.js';
import { claimOn, describeStore, type Stores } from './site.js';

/** In the stream's metadata, the id of the backup that it is being made from, or was. */
export const restoringKey = 'torporRestoring';
export const restoredKey = 'torporRestoredFrom';

const notEmpty = (why: string): TorporError =>
  preconditionFailed(
    'INSTALLATION_NOT_EMPTY',
    `Cannot restore here: ${why}. A restore needs an installation that has never been started, with empty stores.`,
  );

/** Undefined if there is no log. */
export function logMetadata({ connection }: Nats): Promise<Record<string, string> | undefined> {
  return patiently(async () => {
    const manager = await connection.jetstreamManager();
    const info = await manager.streams.info(streamName).catch(absentIf(apiErrors.noStream));
    return info && (info.config.metadata ?? {});
  });
}

/** An unfinished restore of the same backup is no obstacle: this gives the id of the log that it began. */
export async function checkLogIsAbsent(nats: Nats, { id }: Manifest): Promise<string | undefined> {
  const metadata = await logMetadata(nats);
  if (!metadata) {
    if (await hasVault(nats)) throw notEmpty('NATS has a vault already');
    return undefined;
  }
  if (metadata[restoringKey] === id) return metadata.torporLogId;
  if (metadata[restoringKey])
    throw notEmpty(`a restore of another backup, ${metadata[restoringKey]}, was begun`);
  throw notEmpty(
    metadata[restoredKey] === id ? 'this backup has been restored already' : 'NATS has an event log already',
  );
}

/** Those that the log with this id has claimed count as empty. */
export async function checkStoresAreEmpty(
  stores: Stores,
  manifest: Manifest,
  logId: string | undefined,
): Promise<void> {
  for (const name of manifest.stores) if (!stores.has(name)) throw storeNotGiven(name);
  for (const [name, store] of stores) {
    const claim = await claimOn(store);
    if (claim !== undefined && claim === logId) continue;
    if (claim !== undefined) throw notEmpty(`${describeStore(name)} belongs to another event log`);
    for await (const { key } of store.list('')) {
      // What a probe or a claim leaves when it is cut short.
      if (!/^(probes\/|\.partial-)/.test(key))
        throw notEmpty(`${describeStore(name)} has the object "${key}"`);
    }
  }
}
