import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import {
  actorKind,
  actors,
  atespaceKind,
  globalRef,
  identityOf,
  isVisible,
  present,
  refOf,
  tooManyActors,
} from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { currentPrincipal } from '#messaging';
import { Usage } from '#projections';
import { type ActorRecord, type ForkActorRequest, type Point, PointCause } from '#protocol';
import { Quotas } from '#quotas';
import { ActorCreation } from '../actor-creation.js';
import { Points } from './points.js';
import { PresentStates } from './present-states.js';

@Injectable()
export class Forks {
  constructor(
    private readonly resources: Resources,
    private readonly creation: ActorCreation,
    private readonly points: Points,
    private readonly presentStates: PresentStates,
    private readonly quotas: Quotas,
    private readonly usage: Usage,
  ) {}

  /** It looks at the names and the quota first, so that only a race or a fault leaves part of them made. */
  async fork(request: ForkActorRequest): Promise<{ forks: ActorRecord[]; point: Point }> {
    const { names, requestId } = request;
    const source = await this.resources.get(actorKind, refOf(request.actor));
    const { atespace } = identityOf(source);
    const named = await Promise.all(names.map((name) => this.resources.find(actorKind, { atespace, name })));
    const given = request.point || actors.pointOfRequest(named, source, requestId);
    const chosen = given ? await this.points.get(source, given) : undefined;
    for (const actor of named) actors.checkNameOfFork(actor, source, chosen?.point?.id);
    await this.checkRoom(atespace, named.filter((actor) => !isVisible(actor)).length);

    const note = names.length > 1 ? `${names[0]} and ${names.length - 1} more` : names[0];
    const wanted = { cause: PointCause.FORK, note, principal: currentPrincipal() };
    const from = chosen ?? (await this.presentStates.keep('fork', source, wanted));
    const point = present(from.point);
    const forks: ActorRecord[] = [];
    try {
      for (const [index, name] of names.entries()) {
        const [earlier, identity] = [named[index], { atespace, name, uid: randomUUID() }];
        const command = { identity, source, from, requestId, egressPolicyUid: randomUUID() };
        forks.push(isVisible(earlier) ? earlier : await this.creation.fork(command));
      }
    } catch (cause) {
      if (forks.length === 0 || !(cause instanceof TorporError)) throw cause;
      const message = `Only the first ${forks.length} of ${names.length} forks were made; fork at point ${point.id} (--at ${point.id}) for the rest. ${cause.message}`;
      throw new TorporError({ ...cause, message, cause });
    }
    return { forks, point };
  }

  private async checkRoom(name: string, count: number): Promise<void> {
    const { actors: limit } = this.quotas.limitsOf(await this.resources.find(atespaceKind, globalRef(name)));
    if (limit !== undefined && count > 0 && (await this.usage.actors(name)) + count > limit)
      throw tooManyActors(name, limit);
  }
}
