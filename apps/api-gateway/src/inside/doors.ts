import type { Duplex } from 'node:stream';
import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { actorKind, formatRef, identityOf, present, type Ref, refOf } from '#domain';
import { hasCode, hasReason, TorporError } from '#errors';
import { Resources } from '#event-store';
import { FairQueue } from '#fairness';
import type { Door } from '#relay-services';
import type { TunnelService } from '#tunnel';
import { Connector, type Destination, placementIfRunning, Wait } from '#waking';
import { currentCall } from '../access/current-call.js';
import { type ApiCall, streamsResponses } from '../transport/api-call.js';
import { interruptionOf, type Visit, visitTo } from './visits.js';

export type Place = { actor?: Ref; container: string };

/** Long enough for a large checkpoint, or a worker's restart. */
const reopenLimitMs = 120_000;
const attemptLimitMs = 35_000;
const callLimit = 4096;

/** Leads the current call to the services of an actor's containers. */
@Injectable()
export class Doors {
  /** For the calls with one response, which may last as long as a stream. Streams have their own. */
  private readonly places = new FairQueue(callLimit);

  constructor(
    private readonly resources: Resources,
    private readonly connector: Connector,
  ) {}

  /** To the container that the place names, or else the first. */
  async one(name: TunnelService['name'], place: Place): Promise<Door> {
    return present((await this.each(name, place))[0]);
  }

  /** To the container that the place names, or else all. The actor wakes when one is opened. */
  async each(name: TunnelService['name'], { actor: ref, container: wanted }: Place): Promise<Door[]> {
    const call = currentCall();
    const { principal, signal } = call;
    if (!streamsResponses(call.method)) this.takePlace(call);
    const actor = await this.resources.get(actorKind, refOf(ref));
    const containers = present(actor.template).containers.map((container) => container.name);
    if (wanted && !containers.includes(wanted)) throw noSuchContainer(refOf(ref), wanted, containers);
    return (wanted ? [wanted] : containers).map((container) => {
      const placement = placementIfRunning(actor);
      const destination = {
        actor: identityOf(actor),
        placement,
        principal,
        port: 0,
        service: { name, container },
      };
      const visit = visitTo(actor);
      return {
        container,
        signal,
        open: () => this.open(destination, visit, signal),
        reopen: () => this.reopen(destination, visit),
      };
    });
  }

  private takePlace({ principal, signal, stream }: ApiCall): void {
    signal.throwIfAborted();
    const leave = this.places.enter({ atespace: principal, uid: '' }, () => stream?.abort(tooManyCalls()));
    if (!leave) throw tooManyCalls();
    signal.addEventListener('abort', leave, { once: true });
  }

  private async open(destination: Destination, visit: Visit, signal: AbortSignal): Promise<Duplex> {
    const stop = new AbortController();
    const wait = new Wait(destination.actor, stop);
    const abort = (): void => stop.abort(signal.reason);
    signal.throwIfAborted();
    signal.addEventListener('abort', abort);
    try {
      const stream = await this.connector.connect(destination, wait);
      visit.epoch = wait.epoch;
      return stream;
    } catch (error) {
      if (hasReason(error, 'RELAY_UNSUPPORTED')) throw relayTooOld(destination.actor);
      // A worker from before there were services takes the tunnel for one to port 0.
      throw hasReason(error, 'INVALID_ENDPOINT') ? workerTooOld(destination.actor) : error;
    } finally {
      signal.removeEventListener('abort', abort);
    }
  }

  /** It wakes nothing, which would undo a suspend that somebody has asked for. */
  private async reopen(destination: Destination, visit: Visit): Promise<Duplex> {
    const giveUpAt = performance.now() + reopenLimitMs;
    for (let attempt = 0; ; attempt++) {
      const limit = AbortSignal.timeout(attemptLimitMs);
      try {
        const actor = await this.resources.get(actorKind, destination.actor);
        const interruption = interruptionOf(visit, actor);
        if (interruption) throw interruption;
        return await this.connector.open(destination, present(actor.placement), limit);
      } catch (error) {
        if (!limit.aborted && !hasCode(error, 'UNAVAILABLE', 'DEADLINE_EXCEEDED')) throw error;
        if (performance.now() > giveUpAt) throw outOfReach(destination.actor);
        await pause(backoff(attempt, 25, 500));
      }
    }
  }
}

const tooManyCalls = (): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'TOO_MANY_CALLS',
    message: `This gateway has ${callLimit} calls for commands and files under way, which is its limit, and you have your share. Wait for one, or use another gateway.`,
  });

const noSuchContainer = (actor: Ref, wanted: string, containers: string[]): TorporError =>
  new TorporError({
    code: 'NOT_FOUND',
    reason: 'CONTAINER_NOT_FOUND',
    message: `The actor "${formatRef(actor)}" has no container "${wanted}". It has: ${containers.join(', ')}.`,
  });

const relayTooOld = (actor: Ref): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'RELAY_TOO_OLD',
    message:
      `The memory of "${formatRef(actor)}" stems from a Torpor without commands and files. "torpor restart actor" ` +
      'boots it afresh, with its durable directories. For new actors, create its template anew.',
  });

const workerTooOld = (actor: Ref): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'WORKER_TOO_OLD',
    message: `The worker of "${formatRef(actor)}" is a Torpor without commands and files. Upgrade it.`,
  });

const outOfReach = (actor: Ref): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'WORKER_UNREACHABLE',
    message: `The worker of "${formatRef(actor)}" has been out of reach for ${reopenLimitMs / 1000} s. Attach to the command later.`,
  });
