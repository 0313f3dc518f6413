import { Injectable } from '@nestjs/common';
import * as domain from '#domain';
import { Resources } from '#event-store';
import { Belongings, Holds } from '#projections';
import { type ImageRecord, snapshotIdOf } from '#protocol';
import { LiveBlobs } from '../images/live-blobs.js';

export type Split = { going: number; kept: number };

export type StoredCounts = { snapshotObjects: Split; blobs: Split; keys: Split; borrowedImages: number };

/** Counts what an atespace holds in the store, and how much of that others hold too. */
@Injectable()
export class StoredTraces {
  constructor(
    private readonly resources: Resources,
    private readonly belongings: Belongings,
    private readonly holds: Holds,
    private readonly live: LiveBlobs,
  ) {}

  async count({ name, uid }: domain.Identity): Promise<StoredCounts> {
    const { holders, images } = await this.holdersIn(name);
    const split = await this.holds.split(holders, domain.blobsRoot);
    const [own, others] = [await this.live.withParts(split.own), await this.live.withParts(split.others)];
    const among = (isMeant: (key: string) => unknown): Split => {
      const keys = [...own].filter(isMeant);
      const kept = keys.filter((key) => others.has(key)).length;
      return { going: keys.length - kept, kept };
    };
    return {
      snapshotObjects: among((key) => snapshotIdOf(key) && !key.endsWith('/')),
      blobs: among(domain.digestOfBlobKey),
      keys: among((key) => domain.keyIdsAmong([key]).some((id) => domain.atespaceUidOfKey(id) === uid)),
      borrowedImages: images.filter((reference) => others.has(domain.blobHold(reference))).length,
    };
  }

  private async holdersIn(atespace: string): Promise<{ holders: string[]; images: string[] }> {
    const [holders, images]: [string[], string[]] = [[], []];
    for (const kind of domain.atespaceOwnedKinds.filter(({ holds }) => holds)) {
      for await (const page of this.belongings.pages(kind, atespace)) {
        for (const record of page) {
          const { uid } = domain.identityOf(record);
          holders.push(uid);
          if (kind === domain.imageKind) images.push((record as ImageRecord).reference);
          if (kind === domain.templateKind) holders.push(...(await this.goldenHoldersOf(uid)));
        }
      }
    }
    return { holders, images };
  }

  private async goldenHoldersOf(templateUid: string): Promise<string[]> {
    const ref = domain.goldenRef(templateUid);
    const found = [
      await this.resources.find(domain.actorKind, ref),
      await this.resources.find(domain.tagKind, ref),
    ];
    return found.flatMap((record) => record?.metadata?.uid ?? []);
  }
}
