import { randomUUID } from 'node:crypto';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import {
  atespaceKind,
  atespaceOwnedKinds,
  atespaces,
  checkGuards,
  type Guards,
  identityOf,
  present,
  type Ref,
} from '#domain';
import { Reactions, Resources } from '#event-store';
import { Catalog } from '#projections';
import type { AtespaceRecord } from '#protocol';
import { Contents } from './purge/contents.js';

const incidentalKinds = atespaceOwnedKinds.filter(({ goesWithAtespace }) => goesWithAtespace);

/** The parent's half of the race with its children: close first, then look. */
@Injectable()
export class AtespaceDeletion implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly reactions: Reactions,
    private readonly contents: Contents,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'finish-atespace-deletions',
      kind: atespaceKind,
      when: ({ state }) => Boolean(state?.closedBy) && !state?.purging,
      run: ({ state }) => this.finish(present(state)),
    });
  }

  async delete(ref: Ref, guards: Guards | undefined): Promise<AtespaceRecord> {
    const atespace = await this.resources.get(atespaceKind, ref);
    checkGuards(atespaceKind, atespace, guards);
    atespaces.checkNotPurging(atespace);
    // A first look, so that a delete that is bound to fail does not turn creates away meanwhile.
    const child = await this.catalog.anyChildOf(ref.name);
    if (child) throw atespaces.notEmpty(ref.name, child);

    const { after } = await this.resources.change(atespaceKind, identityOf(atespace), (current) =>
      atespaces.close(current, { operationId: randomUUID(), guards }),
    );
    const { survives, lateChild } = await this.finish(present(after));
    if (survives) throw atespaces.notEmpty(ref.name, lateChild ?? 'resource that was being created');
    return atespace;
  }

  private async finish(closed: AtespaceRecord): Promise<{ survives: boolean; lateChild?: string }> {
    const identity = identityOf(closed);
    const lateChild = await this.catalog.anyChildOf(identity.name);
    if (!lateChild) await this.contents.remove(incidentalKinds, identity);
    const after = await this.resources.changeIfPresent(atespaceKind, identity, (current) =>
      atespaces.finishDeletion(current, { operationId: closed.closedBy, empty: !lateChild }),
    );
    return { survives: after !== undefined, lateChild };
  }
}
