import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { atespaceKind, atespaceUidOfKey, globalRef, type Identity, type KeyIds } from '#domain';
import { Resources } from '#event-store';
import { deriveKey, type SnapshotKey } from '#snapshots';
import { Vault } from '#vault';
import { decode, encode } from '../stored-json.js';

type AtespaceKey = { id: string; atespace: string; secret: string };

const namePrefix = 'snapshot-keys.';

const derived = ({ id, secret }: AtespaceKey, snapshotId: string): SnapshotKey =>
  deriveKey({ id, secret: Buffer.from(secret, 'base64') }, snapshotId);

/** The key of each atespace that has stored a snapshot, in the vault under the atespace's uid. */
@Injectable()
export class AtespaceKeys {
  constructor(
    private readonly vault: Vault,
    private readonly resources: Resources,
  ) {}

  async forNewSnapshot({ name, uid }: Identity, snapshotId: string): Promise<SnapshotKey> {
    const stored = await this.vault.ensure(namePrefix + uid, async () =>
      encode({
        // So that a key which takes the place of a lost one is not taken for it.
        id: `${uid}.${randomBytes(4).toString('hex')}`,
        atespace: name,
        secret: randomBytes(32).toString('base64'),
      } satisfies AtespaceKey),
    );
    return derived(decode(stored), snapshotId);
  }

  /** Leaves out those that the vault lacks. */
  async forSnapshots(keyIds: KeyIds): Promise<SnapshotKey[]> {
    const uids = new Set(Object.values(keyIds).map(atespaceUidOfKey));
    const keys = await Promise.all([...uids].map((uid) => this.find(uid)));
    return Object.entries(keyIds).flatMap(([snapshotId, keyId]) => {
      const key = keys.find((candidate) => candidate?.id === keyId);
      return key ? [derived(key, snapshotId)] : [];
    });
  }

  async atespaceUids(): Promise<string[]> {
    return (await this.vault.namesUnder(namePrefix)).map((name) => name.slice(namePrefix.length));
  }

  /** The id of the key of that atespace, if the key is there and the atespace is not. */
  async orphanOf(uid: string): Promise<string | undefined> {
    const key = await this.find(uid);
    const isOrphan = key && !(await this.resources.find(atespaceKind, { ...globalRef(key.atespace), uid }));
    return isOrphan ? key.id : undefined;
  }

  async destroyIfOrphan(keyId: string): Promise<void> {
    const uid = atespaceUidOfKey(keyId);
    if ((await this.orphanOf(uid)) === keyId) await this.vault.destroy(namePrefix + uid);
  }

  private async find(uid: string): Promise<AtespaceKey | undefined> {
    const stored = /^[\w-]+$/.test(uid) ? await this.vault.read(namePrefix + uid) : undefined;
    return stored && decode<AtespaceKey>(stored);
  }
}
