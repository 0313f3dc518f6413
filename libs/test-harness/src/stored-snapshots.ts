import { join } from 'node:path';
import { actorKind, currentSnapshot, present, type Ref } from '#domain';
import { EventLog, Resources } from '#event-store';
import { Bus, Nats } from '#messaging';
import { DirectoryStore } from '#object-store';
import { SnapshotKeyService } from '#protocol';
import { readManifest, restoreSnapshot } from '#snapshots';
import { temporaryDirectory } from './temporary-directory.js';
import type { Torpor } from './torpor.js';

/** The snapshot that an actor would wake from, as the log has it, with its keys and its manifest. */
export async function openStoredSnapshot(torpor: Torpor, actor: Ref) {
  const nats = await Nats.connect(torpor.connection().nats);
  try {
    const record = await new Resources(await EventLog.open(nats)).find(actorKind, actor);
    const snapshot = present(currentSnapshot(present(record)));
    const { keys } = await new Bus(nats).call(SnapshotKeyService.method.getSnapshotKeys, {
      keyIds: snapshot.keyIds,
    });
    const store = new DirectoryStore(join(torpor.data, 'store'));
    return { snapshot, keys, store, manifest: await readManifest(store, snapshot.id, keys) };
  } finally {
    await nats.connection.close();
  }
}

/** Decrypts that snapshot into a new directory, which then holds `checkpoint/` and `volumes/NAME/`. */
export async function decodeStoredSnapshot(torpor: Torpor, actor: Ref) {
  const { store, manifest, keys } = await openStoredSnapshot(torpor, actor);
  const directory = temporaryDirectory();
  const targets = manifest.treeNames.map((name) => [name, join(directory, name)]);
  await restoreSnapshot(store, manifest, keys, Object.fromEntries(targets));
  return directory;
}
