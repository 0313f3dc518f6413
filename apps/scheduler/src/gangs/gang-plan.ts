import { present } from '#domain';
import type { PlaceRequest, ReserveRoomRequest, RoleDemand } from '#protocol';
import type { Candidate } from '../victims.js';
import type { Booking, Claim, Survey } from './holds.js';
import { type Amount, type Guest, minus, nothing, type Party, plus, seat } from './seating.js';

type Member = Guest & { request: PlaceRequest };

export type RoleShortage = { role: RoleDemand; found: number; isSuited: boolean };

/** What a gang lacks: room for some roles, or so many places in its atespace's quota. */
export type Lack = { roles: RoleShortage[]; quota: number };

export type GangPlan = { booking: Booking; victims: Candidate[] } | { lack: Lack };

/** What may yet come free: on each worker, and in the atespace's quota. */
export type Prospects = { workers: ReadonlyMap<string, Amount>; quota: number };

export const uidOf = ({ actor }: PlaceRequest | Candidate): string => present(actor).uid;

export const amountOf = ({ cpu, memory }: Claim): Amount => ({ slots: 1, cpu, memory });

const sum = (amounts: Amount[]): Amount => amounts.reduce((total, each) => plus(total, each), nothing);

function groupBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

/** A gang against one survey, in which what the gang itself holds counts as free. */
export class GangPlanner {
  /** The members that count towards a minimum with the room that they have. */
  readonly placed: string[] = [];
  private readonly payer: string;
  private readonly members: string[];
  private readonly parties: (Party<Member> & { role: RoleDemand })[];
  private readonly free: Map<string, Amount>;
  private readonly freeQuota: number;
  private readonly lists = new Map<string[], string[][]>();

  constructor(
    private readonly gang: ReserveRoomRequest,
    private readonly survey: Survey,
  ) {
    const { workers, claims, places } = survey;
    this.payer = present(gang.stack).atespace;
    this.members = gang.roles.flatMap(({ members }) => members.map(uidOf));
    const own = this.members.flatMap((uid) => claims.get(uid) ?? []).filter(({ held }) => held);
    this.free = new Map([...workers].map(([name, { size, used }]) => [name, minus(size, used)]));
    for (const claim of own.filter(({ worker }) => workers.has(worker)))
      this.free.set(claim.worker, plus(present(this.free.get(claim.worker)), amountOf(claim)));
    const running = [...places.values()].reduce((total, count) => total + count, 0) - own.length;
    this.freeQuota = (gang.runningLimit ?? Infinity) - running;
    this.parties = gang.roles.map((role) => this.partyOf(role));
  }

  /** With the fewest of the candidates evicted that it takes, the earlier first. */
  plan(candidates: Candidate[]): GangPlan {
    const claimOf = (candidate: Candidate): Claim => present(this.survey.claims.get(uidOf(candidate)));
    const creditOf = (some: Candidate[] = []): Amount => sum(some.map((each) => amountOf(claimOf(each))));
    const byWorker = groupBy(candidates, ({ worker }) => worker);
    const paidFor = candidates.filter((each) => claimOf(each).payer === this.payer);
    const workers = new Map([...byWorker].map(([name, some]) => [name, creditOf(some)]));
    const { seats, lack } = this.seatWith({ workers, quota: paidFor.length });
    if (lack) return { lack };

    // Those of its own atespace go first where the quota is short too, so that one eviction does for both.
    const overQuota = seats.size > 0 ? Math.max(0, seats.size - this.freeQuota) : 0;
    const victims = new Set<Candidate>();
    const ceilings: Record<string, Amount> = {};
    for (const [worker, seated] of groupBy(seats, ([, name]) => name)) {
      const needs = sum(seated.map(([member]) => member.needs));
      const here = byWorker.get(worker) ?? [];
      const ordered =
        overQuota > 0 ? new Set([...here.filter((each) => paidFor.includes(each)), ...here]) : here;
      let credit = nothing;
      for (const candidate of ordered) {
        const missing = minus(needs, plus(present(this.free.get(worker)), credit));
        const gain = creditOf([candidate]);
        const helps = (part: keyof Amount): boolean => needs[part] > 0 && missing[part] > 0 && gain[part] > 0;
        if (!helps('slots') && !helps('cpu') && !helps('memory')) continue;
        victims.add(candidate);
        credit = plus(credit, gain);
      }
      ceilings[worker] = plus(present(this.survey.workers.get(worker)).size, credit);
    }
    const others = paidFor.filter((each) => !victims.has(each));
    const stillOver = Math.max(0, overQuota - (paidFor.length - others.length));
    for (const candidate of others.slice(0, stillOver)) victims.add(candidate);

    const { runningLimit } = this.gang;
    const booking: Booking = {
      ...{ payer: this.payer, members: this.members, placed: this.placed, ceilings },
      seats: [...seats].map(([{ request, needs }, worker]) => ({
        ...{ uid: uidOf(request), epoch: request.epoch, worker },
        ...{ cpu: needs.cpu, memory: needs.memory },
      })),
      held: victims.size > 0 ? 'waiting' : 'ready',
      limit: runningLimit === undefined ? undefined : runningLimit + overQuota,
    };
    return { booking, victims: [...victims] };
  }

  /** What it would lack even so. */
  lackWith(prospects: Prospects): Lack | undefined {
    return this.seatWith(prospects).lack;
  }

  private seatWith({ workers, quota }: Prospects): { seats: Map<Member, string>; lack?: Lack } {
    const obtainable = new Map(
      [...this.free].map(([name, room]) => [name, plus(room, workers.get(name) ?? nothing)]),
    );
    const seats = seat(this.parties, obtainable, this.free);
    const roles = this.parties.flatMap(({ role, wanted, guests }) => {
      const missing = wanted - guests.filter((guest) => seats.has(guest)).length;
      const isSuited = guests.filter((guest) => guest.workers.flat().length > 0).length >= wanted;
      return missing > 0 ? [{ role, found: role.minimum - missing, isSuited }] : [];
    });
    const wanted = this.parties.reduce((total, party) => total + party.wanted, 0);
    const overQuota = wanted > 0 ? Math.max(0, wanted - this.freeQuota - quota) : 0;
    return { seats, lack: roles.length > 0 || overQuota > 0 ? { roles, quota: overQuota } : undefined };
  }

  private partyOf(role: RoleDemand): Party<Member> & { role: RoleDemand } {
    const hasRoom = (member: PlaceRequest): boolean => {
      const claim = this.survey.claims.get(uidOf(member));
      return claim !== undefined && !claim.held;
    };
    const placed = role.members.filter(hasRoom).slice(0, role.minimum);
    this.placed.push(...placed.map(uidOf));
    const guests = role.members.filter((member) => !hasRoom(member)).map((member) => this.guestOf(member));
    return { role, wanted: role.minimum - placed.length, guests };
  }

  private guestOf(request: PlaceRequest): Member {
    const { cpuMillis, memoryBytes, cpuProfile } = present(request.requirements);
    const suited = this.survey.suitedTo(request);
    const isSure = (name: string): boolean =>
      !cpuProfile || this.survey.workers.get(name)?.profile === cpuProfile;
    const workers = this.lists.get(suited) ?? [suited.filter(isSure), suited.filter((name) => !isSure(name))];
    this.lists.set(suited, workers);
    const needs = { slots: 1, cpu: cpuMillis, memory: memoryBytes };
    return { request, needs, workers, preferred: request.preferredWorker };
  }
}
