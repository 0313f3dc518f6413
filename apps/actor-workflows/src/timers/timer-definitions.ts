import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Batcher, backoff, pause } from '#concurrency';
import {
  actorKind,
  actorOfTimer,
  type Guards,
  type Identity,
  identityOf,
  isVisible,
  ownedBy,
  present,
  refOf,
  type TimerEvent,
  timerKind,
  timers,
} from '#domain';
import { hasReason, TorporError } from '#errors';
import { type Creator, Purges, Reservations, Resources, type Target } from '#event-store';
import { TimerIndex } from '#projections';
import { type StackLink, type Timer, type TimerRecord } from '#protocol';
import { Departures } from '../lifecycle/departures.js';
import { clockFor } from './clock.js';

export type Applied = { timer: TimerRecord; changed: boolean; created: boolean };

const raceAttempts = 8;
const departureRestMs = 100;

/** Creates, changes and deletes timers. */
@Injectable()
export class TimerDefinitions {
  private readonly creator: Creator<TimerRecord, TimerEvent>;

  constructor(
    private readonly resources: Resources,
    private readonly index: TimerIndex,
    reservations: Reservations,
    departures: Departures,
    purges: Purges,
  ) {
    this.creator = reservations.creatorOf({
      kind: timerKind,
      settle: timers.settle,
      refusalOfOtherParents: (timer) => this.refusalOfActor(timer),
    });
    const departed = new Batcher<string>(async (uids) => {
      for (const timer of await index.ofActors(uids)) await this.remove(identityOf(timer));
    }, departureRestMs);
    departures.add(({ uid }) => departed.add([uid]));
    purges.join(timerKind, (timer) => this.remove(timer));
  }

  /** With `actorUid`, it is for that incarnation of its actor alone. */
  async create(timer: Timer, actorUid?: string, stack?: StackLink): Promise<TimerRecord> {
    const ref = refOf(timer.metadata);
    const target = { atespace: ref.atespace, name: timer.actor, uid: actorUid };
    const actor = await this.resources.find(actorKind, target);
    const refusal = timers.refusalOfActor(target, actor);
    if (refusal) throw refusal;
    await this.findLive(ref);
    const command = { timer, uid: randomUUID(), actorUid: identityOf(present(actor)).uid };
    return this.creator(ref, (current) =>
      ownedBy(stack, timers.reserve(current, { ...command, clock: clockFor(ref) })),
    );
  }

  async apply(timer: Timer, actorUid?: string): Promise<Applied> {
    const ref = refOf(timer.metadata);
    const isGuarded = Boolean(timer.metadata?.uid || timer.metadata?.version);
    for (let attempt = 0; ; attempt++) {
      try {
        if (!isVisible(await this.findLive(ref)) && !isGuarded)
          return { timer: await this.create(timer, actorUid), changed: true, created: true };
        const { after, events } = await this.resources.change(timerKind, ref, (current) =>
          timers.change(current, timer, clockFor(ref)),
        );
        return { timer: present(after), changed: events.length > 0, created: false };
      } catch (error) {
        const hasLostRace = !isGuarded && hasReason(error, 'ALREADY_EXISTS', 'NOT_FOUND');
        if (!hasLostRace || attempt >= raceAttempts) throw error;
        await pause(backoff(attempt, 20, 500));
      }
    }
  }

  async delete(target: Target, guards?: Guards): Promise<TimerRecord> {
    const decide = (timer: TimerRecord): TimerEvent[] => timers.deleteTimer(timer, guards);
    return (await this.resources.change(timerKind, target, decide)).before;
  }

  /** One whose actor has just been deleted does not keep its name from a successor's timer. */
  async findLive(target: Target): Promise<TimerRecord | undefined> {
    const timer = await this.resources.find(timerKind, target);
    if (!timer || (await this.resources.find(actorKind, actorOfTimer(timer)))) return timer;
    await this.remove(identityOf(timer));
    return undefined;
  }

  private async remove(timer: Identity): Promise<void> {
    await this.resources.changeIfPresent(timerKind, timer, timers.deleteTimer);
  }

  private async refusalOfActor(timer: TimerRecord): Promise<TorporError | undefined> {
    const actor = actorOfTimer(timer);
    const refusal = timers.refusalOfActor(actor, await this.resources.find(actorKind, actor));
    const leaving = refusal ?? timers.makeRoom(timer, await this.index.ofActors([actor.uid]));
    if (leaving instanceof TorporError) return leaving;
    for (const ended of leaving)
      await this.resources.changeIfPresent(timerKind, identityOf(ended), timers.deleteIfEnded);
    return undefined;
  }
}
