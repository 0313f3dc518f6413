import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { present } from '#domain';
import type { Holder } from '#fairness';
import type { ReserveRoomRequest } from '#protocol';
import { CacheFeed } from '../cache-feed.js';
import { Evictor } from '../evictor.js';
import { Lines } from '../lines.js';
import type { Candidate } from '../victims.js';
import { type GangPlan, GangPlanner, type Lack, uidOf } from './gang-plan.js';
import { Holds, type Survey } from './holds.js';
import { bestProspects, evictable } from './prospects.js';
import { refusal, shortage } from './shortage.js';

type Attempt = Holder & {
  gang: ReserveRoomRequest;
  members: string[];
  since: number;
  /** By uid, those that it is having evicted. */
  leaving: Map<string, Candidate>;
  /** As last found. */
  lack?: Lack;
};

const gangLimit = 256;
const waitLimitMs = 25_000;

/**
 * Reserves room for whole gangs. One holds room for all its members or for none, so no two can wait for each other.
 * One that needs evictions books their room before it is free, or single wakes would take it slot by slot.
 */
@Injectable()
export class Gangs {
  private readonly lines = new Lines<Attempt>(gangLimit);

  constructor(
    private readonly holds: Holds,
    private readonly feed: CacheFeed,
    private readonly evictor: Evictor,
  ) {}

  /** Gives the uids of the members that have room. */
  async reserve(gang: ReserveRoomRequest): Promise<string[]> {
    const { atespace, uid } = present(gang.stack);
    const members = gang.roles.flatMap((role) => role.members.map(uidOf));
    const attempt: Attempt = { atespace, uid, gang, members, since: performance.now(), leaving: new Map() };
    this.lines.join(attempt, () => {});
    try {
      for (let round = 0; this.lines.has(attempt); round++) {
        const seated = await this.tryOnce(attempt);
        if (seated) return seated;
        if (performance.now() - attempt.since > waitLimitMs) {
          throw attempt.lack
            ? shortage(gang, attempt.lack, waitLimitMs)
            : refusal(gang, `the room that it needs did not come free in ${waitLimitMs / 1000} s. Try again`);
        }
        // With jitter, so that two that got in each other's way do not do so again.
        await pause(backoff(round, 25, 250));
      }
      throw refusal(
        gang,
        `${gangLimit} other stacks are waiting for room, and its atespace has its share of those`,
      );
    } catch (error) {
      // Otherwise it lapses.
      await this.holds.release(members).catch(() => {});
      throw error;
    } finally {
      this.lines.remove(attempt);
    }
  }

  private async tryOnce(attempt: Attempt): Promise<string[] | undefined> {
    const survey = await this.survey(attempt, []);
    if (!survey) return undefined;
    const atOnce = new GangPlanner(attempt.gang, survey).plan([]);
    const plan = 'booking' in atOnce ? atOnce : await this.planEvictions(attempt, survey);
    if (!plan) return undefined;
    attempt.lack = 'lack' in plan ? plan.lack : undefined;
    if ('lack' in plan) {
      await this.holds.release(attempt.members);
      return undefined;
    }
    const { booking, victims } = plan;
    if (!(await this.holds.book(booking, this.feed.leastCheckpoint))) return undefined;
    for (const victim of victims) void this.evict(attempt, victim);
    return booking.held === 'ready' ? [...booking.placed, ...booking.seats.map(({ uid }) => uid)] : undefined;
  }

  /** Throws if no wait can help. */
  private async planEvictions(attempt: Attempt, { workers, places }: Survey): Promise<GangPlan | undefined> {
    const { gang, atespace: payer } = attempt;
    const names = new Set([...workers.keys(), ...(gang.runningLimit === undefined ? [] : places.keys())]);
    const reports = new Map(
      await Promise.all([...names].map(async (name) => [name, await this.evictor.ask(name)] as const)),
    );
    const leaving = [...attempt.leaving.values()];
    const survey = await this.survey(attempt, [
      ...leaving,
      ...[...reports.values()].flatMap((each) => each.candidates),
    ]);
    if (!survey) return undefined;
    const planner = new GangPlanner(gang, survey);
    const outlook = {
      payer,
      survey,
      reports,
      members: new Set(attempt.members),
      placed: new Set(planner.placed),
    };
    const plan = planner.plan(evictable(outlook, leaving, performance.now() - attempt.since));
    const lasting = 'lack' in plan && planner.lackWith(bestProspects(outlook));
    if (lasting) throw shortage(gang, lasting);
    return plan;
  }

  private async survey({ atespace, gang }: Attempt, others: Candidate[]): Promise<Survey | undefined> {
    const members = gang.roles.flatMap((role) => role.members);
    return this.holds.survey(atespace, members, others.map(uidOf), await this.feed.catchUp());
  }

  private async evict({ leaving }: Attempt, victim: Candidate): Promise<void> {
    if (leaving.has(uidOf(victim))) return;
    leaving.set(uidOf(victim), victim);
    await this.evictor.sendToSleep(victim);
    leaving.delete(uidOf(victim));
  }
}
