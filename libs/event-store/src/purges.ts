import type { Message } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { type Identity, identityOf, isVisible, type Kind, type ResourceRecord } from '#domain';
import { hasCode } from '#errors';
import { type Address, Background, serveAt } from '#messaging';
import { KindPurgeService, type RemoveResourcesRequest } from '#protocol';
import { EventLog } from './event-log.js';
import { Resources } from './resources.js';

/** Where the owner of a kind takes calls of `KindPurgeService`. */
export const purgeAddress = (kind: { name: string }): Address => `torpor.purge.${kind.name}`;

/** The owners' half of a purge. Every purge, also a dry run, fails while a kind of an atespace has not joined. */
@Injectable()
export class Purges {
  constructor(
    private readonly log: EventLog,
    private readonly resources: Resources,
    private readonly background: Background,
  ) {}

  /** `remove` deletes one resource whatever its state, with all that is kept for it elsewhere. It may be repeated. */
  join<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    remove: (identity: Identity, state: State) => Promise<unknown>,
  ): void {
    const removeOne = async (identity: Identity): Promise<void> => {
      const state = await this.resources.find(kind, identity);
      // One that is pending is about to be confirmed or undone, and the purge comes back for it.
      if (!isVisible(state)) return;
      await remove(identity, state).catch((error: unknown) => {
        if (!hasCode(error, 'NOT_FOUND')) throw error;
      });
    };
    const removeAll = async ({ resources }: RemoveResourcesRequest): Promise<void> => {
      await Promise.all(resources.map((metadata) => removeOne(identityOf({ metadata }))));
    };
    const method = KindPurgeService.method.removeResources;
    serveAt(this.log.nats, purgeAddress(kind), method, removeAll, this.background.signal);
  }
}
