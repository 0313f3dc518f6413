import { randomUUID } from 'node:crypto';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import {
  actorKind,
  actors,
  hasEvent,
  type Identity,
  identityOf,
  isVisible,
  pointKind,
  pointRef,
  points,
  present,
  templateKind,
} from '#domain';
import { Purges, Reactions, Resources } from '#event-store';
import { currentPrincipal } from '#messaging';
import { Catalog, KeptPoints } from '#projections';
import { type ActorRecord, ActorState, type Point, type PointRecord, type UnfiledPoint } from '#protocol';

/** Moves the points that actors keep to records of their own, finds them there, and deletes them. */
@Injectable()
export class Points implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly catalog: Catalog,
    private readonly kept: KeptPoints,
    purges: Purges,
  ) {
    purges.join(pointKind, (point) => resources.changeIfPresent(pointKind, point, points.deletePoint));
  }

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'settle-point-reservations',
      kind: pointKind,
      when: ({ state }) => state?.pending === true,
      run: ({ state }) => this.settle(present(state)),
    });
    this.reactions.add({
      name: 'refresh-keep-snapshots',
      kind: templateKind,
      when: ({ events }) => hasEvent(events, 'TemplateSettingsApplied', 'TemplateSettingsRemoved'),
      run: ({ ref, uid }) => this.refreshActorsOf({ ...ref, uid }),
    });
  }

  /** Gives the actor as it is afterwards, or as it was if it is gone. */
  async file(actor: ActorRecord): Promise<ActorRecord> {
    let latest = actor;
    for (const unfiled of actor.timeline?.unfiled ?? [])
      latest = (await this.fileOne(actor, unfiled)) ?? latest;
    return latest;
  }

  /** Files an actor's points, and deletes those past their limits: all, once the actor is being deleted. */
  async tidy(identity: Identity): Promise<void> {
    const actor = await this.resources.find(actorKind, identity);
    const surplus =
      actor && actor.state !== ActorState.DELETING
        ? points.surplusOf(await this.list(actor), actors.keepSnapshotsOf(actor))
        : await this.kept.of(identity, { evenPending: true });
    await Promise.all(surplus.map(({ id }) => this.delete(identity, id)));
  }

  /** Oldest first. */
  async list(actor: ActorRecord): Promise<Point[]> {
    if (!actor.timeline?.count) return [];
    return this.kept.of(identityOf(await this.file(actor)));
  }

  /** Only a name needs Postgres. */
  async get(actor: ActorRecord, idOrName: string): Promise<PointRecord> {
    const filed = await this.file(actor);
    const id = points.isId(idOrName) ? idOrName : points.newestNamed(await this.list(filed), idOrName)?.id;
    const record = id ? await this.find(filed, id) : undefined;
    if (record) return record;
    throw points.missing(filed, idOrName);
  }

  async delete(actor: Identity, id: string): Promise<void> {
    await this.resources.execute(pointKind, pointRef(actor, id), (record) =>
      record ? points.deletePoint() : [],
    );
  }

  /** For the outcome of a step. Only a rewind makes it read anything. */
  async contextOf(actor: ActorRecord): Promise<actors.StepContext> {
    const target = actor.operation?.rewind?.point;
    const targetIsKept = target !== undefined && (await this.find(actor, target.id)) !== undefined;
    return { principal: currentPrincipal(), targetIsKept };
  }

  private async find(actor: ActorRecord, id: string): Promise<PointRecord | undefined> {
    const record = await this.resources.find(pointKind, pointRef(identityOf(actor), id));
    return isVisible(record) ? record : undefined;
  }

  /** The actor lets go of the data only once the point is known to hold it. */
  private async fileOne(actor: ActorRecord, unfiled: UnfiledPoint): Promise<ActorRecord | undefined> {
    const [identity, { id }] = [identityOf(actor), present(unfiled.point)];
    const { after } = await this.resources.execute(pointKind, pointRef(identity, id), (current) =>
      points.reserve(current, { actor, unfiled, uid: randomUUID() }),
    );
    const isFiled = isVisible(await this.settle(present(after)));
    return this.resources.changeIfPresent(actorKind, identity, (current) =>
      isFiled ? actors.filePoint(current, id) : [],
    );
  }

  private async settle(record: PointRecord): Promise<PointRecord | undefined> {
    if (!record.pending) return record;
    const identity = identityOf(record);
    const owner = { atespace: identity.atespace, name: record.actorName, uid: record.actorUid };
    const actor = await this.resources.find(actorKind, owner);
    return this.resources.changeIfPresent(pointKind, identity, (current) => points.settle(current, actor));
  }

  private async refreshActorsOf(identity: Identity): Promise<void> {
    for (const actor of await this.catalog.placedActorsOf(identity.uid)) {
      // Read for each, since a run for a later change may be under way beside this one.
      const template = await this.resources.find(templateKind, identity);
      if (!template) return;
      await this.resources.changeIfPresent(actorKind, identityOf(actor), (current) =>
        actors.refreshTemplateSettings(current, template),
      );
    }
  }
}
