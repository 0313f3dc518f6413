export type Member = {
  name: string;
  /** Its number, as the slots show it. */
  label: string;
  /** The state's short name. */
  state: string;
  /** The count that it last gave. */
  count: number;
  /** Requests since then that failed, each of which it may have counted. */
  unanswered: number;
};

export type Answer = { memory: number; file: number };
export type Happening = { name: string; text: string; isBad?: boolean };

const keptTimes = 1000;
const keptHappenings = 50;

function keep<Item>(list: Item[], item: Item, limit: number): void {
  if (list.push(item) > limit) list.shift();
}

/** What the demo knows of its actors: where they are, from the watch, and what they answered. */
export class Swarm {
  readonly members: Member[];
  /** Each worker's slots. An actor keeps its place until it leaves. */
  readonly slots = new Map<string, (Member | undefined)[]>();
  readonly totals = { answers: 0, wakes: 0, wrong: 0, failed: 0 };
  /** The latest times to an answer, of actors that were asleep and that were awake. */
  readonly wakeMs: number[] = [];
  readonly awakeMs: number[] = [];
  readonly happenings: Happening[] = [];
  lastFault?: string;

  constructor(size: number, slotsByWorker: Map<string, number>) {
    this.members = Array.from({ length: size }, (_, index) => {
      const label = String(index + 1).padStart(String(size).length, '0');
      return { name: `counter-${label}`, label, state: 'SUSPENDED', count: 0, unanswered: 0 };
    });
    for (const [worker, slots] of slotsByWorker) this.slots.set(worker, new Array(slots).fill(undefined));
  }

  get slotCount(): number {
    return [...this.slots.values()].reduce((sum, { length }) => sum + length, 0);
  }

  moved(name: string, state: string, worker?: string): void {
    const member = this.members.find((candidate) => candidate.name === name);
    if (!member) return;
    member.state = state;
    for (const [holder, places] of this.slots)
      if (holder !== worker && places.includes(member)) places[places.indexOf(member)] = undefined;
    if (worker === undefined) return;
    const places = this.slots.get(worker) ?? [];
    this.slots.set(worker, places);
    if (!places.includes(member))
      places[places.includes(undefined) ? places.indexOf(undefined) : places.length] = member;
  }

  /** An answer is right if it goes on from the last, in memory and on disk alike. */
  answered(member: Member, { memory, file }: Answer, ms: number, wasAsleep: boolean): void {
    const expected = member.count + 1;
    const isRight = file === memory && memory >= expected && memory <= expected + member.unanswered;
    this.totals.answers++;
    if (wasAsleep) this.totals.wakes++;
    keep(wasAsleep ? this.wakeMs : this.awakeMs, ms, keptTimes);
    if (!isRight)
      this.fault('wrong', member, `counted ${memory} in memory and ${file} on disk, not ${expected}`);
    else if (wasAsleep) {
      const outcome = memory === 1 ? 'for the first time' : `and went on counting from ${memory - 1}`;
      keep(
        this.happenings,
        { name: member.name, text: `woke in ${Math.round(ms)} ms ${outcome}` },
        keptHappenings,
      );
    }
    if (Number.isInteger(memory)) member.count = memory;
    member.unanswered = 0;
  }

  failed(member: Member, why: string): void {
    member.unanswered++;
    this.fault('failed', member, `gave no answer: ${why}`);
  }

  private fault(kind: 'wrong' | 'failed', { name }: Member, text: string): void {
    this.totals[kind]++;
    this.lastFault = `${name} ${text}`;
    keep(this.happenings, { name, text, isBad: true }, keptHappenings);
  }
}
