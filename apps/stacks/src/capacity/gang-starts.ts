import { Injectable } from '@nestjs/common';
import { identityOf, type Squad } from '#domain';
import { Background, Bus } from '#messaging';
import * as pb from '#protocol';
import { Crews, inOrder, refusal } from './crews.js';

const { renewRoom, releaseRoom } = pb.ReservationService.method;

const renewEveryMs = 2000;

/** One attempt to wake a stack. */
type Start = {
  stack: pb.StackRecord;
  squads: Squad[];
  /** The members that have not been tried yet. */
  untried: Set<pb.ActorRecord>;
  problems: pb.ActorProblem[];
  /** Throws if the attempt is no longer wanted. */
  check(): Promise<void>;
};

const uidOf = (member: pb.ActorRecord): string => identityOf(member).uid;

/** Wakes a stack: room for every role's minimum first, then those members in order, then the others as room allows. */
@Injectable()
export class GangStarts {
  constructor(
    private readonly crews: Crews,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  /** Gives the members that are not running, though their roles have their minimum. */
  async start(stack: pb.StackRecord, check: Start['check']): Promise<pb.ActorProblem[]> {
    const squads = await this.crews.squadsOf(stack);
    const untried = new Set(squads.flatMap(({ members }) => members));
    const start: Start = { stack, squads, untried, problems: [], check };
    const depths = inOrder(squads.map(({ depth }) => depth));
    const at = (depth: number): Squad[] => squads.filter((squad) => squad.depth === depth);
    await this.holding(await this.reserve(start), async (reserved) => {
      for (const depth of depths) await this.startMinimums(start, at(depth), reserved);
    });
    for (const depth of depths) await this.resume(start, at(depth), () => true);
    return start.problems;
  }

  private async reserve({ stack, squads }: Start): Promise<string[]> {
    for (const { description, minimum, members } of squads) {
      if (members.length < minimum)
        throw refusal(
          'resume',
          stack,
          `${description} has ${members.length} of the ${minimum} members that it needs`,
          [],
        );
    }
    const roles = squads
      .filter(({ minimum }) => minimum > 0)
      .map(({ description, minimum, members }) => ({
        description,
        minimum,
        members: members.map(identityOf),
      }));
    if (roles.length === 0) return [];
    const { signal } = this.background;
    return (
      await this.bus.call(pb.GangService.method.reserveGang, { stack: identityOf(stack), roles }, { signal })
    ).actorUids;
  }

  /** If the room is lost all the same, the members wait their turn as any actor does. */
  private async holding(actorUids: string[], work: (reserved: Set<string>) => Promise<void>): Promise<void> {
    const renew = (): Promise<unknown> =>
      this.bus.call(renewRoom, { actorUids }, { patienceMs: 0 }).catch(() => {});
    const renewals = setInterval(renew, renewEveryMs);
    try {
      await work(new Set(actorUids));
    } finally {
      clearInterval(renewals);
      // Otherwise the replica that takes over finds the room still there, or it lapses.
      if (!this.background.signal.aborted) await this.release(actorUids);
    }
  }

  private async release(actorUids: string[]): Promise<void> {
    await this.bus.call(releaseRoom, { actorUids }, { patienceMs: 0 }).catch(() => {});
  }

  /** A member that fails to start leaves its room to the others of its role. */
  private async startMinimums(start: Start, squads: Squad[], reserved: Set<string>): Promise<void> {
    const problemsOf = ({ members }: Squad): pb.ActorProblem[] =>
      start.problems.filter(({ actor }) => members.some(({ metadata }) => metadata?.name === actor?.name));
    const runningIn = (squad: Squad): number =>
      squad.members.filter((member) => !start.untried.has(member)).length - problemsOf(squad).length;

    await this.resume(start, squads, (member) => reserved.has(uidOf(member)));
    for (const squad of squads) {
      for (
        let missing = squad.minimum - runningIn(squad);
        missing > 0;
        missing = squad.minimum - runningIn(squad)
      ) {
        const spares = squad.members.filter((member) => start.untried.has(member)).slice(0, missing);
        if (spares.length < missing) {
          const why = `${runningIn(squad)} of the ${squad.minimum} members that ${squad.description} needs have started`;
          throw refusal('resume', start.stack, why, problemsOf(squad));
        }
        await this.release(squad.members.map(uidOf));
        await this.resume(start, [squad], (member) => spares.includes(member));
      }
    }
  }

  private async resume(
    start: Start,
    squads: Squad[],
    isDue: (member: pb.ActorRecord) => boolean,
  ): Promise<void> {
    const due = squads
      .flatMap(({ members }) => members)
      .filter((member) => start.untried.has(member) && isDue(member));
    if (due.length === 0) return;
    await start.check();
    for (const member of due) start.untried.delete(member);
    start.problems.push(...(await this.crews.resume(due)));
  }
}
