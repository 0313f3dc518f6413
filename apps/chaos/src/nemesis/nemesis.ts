import { pause, unlessAborted } from '#concurrency';
import { messageOf } from '#errors';
import type { Lab, Member } from '#lab';
import type { Recorder } from '../history/run-directory.js';
import { faults, type Strike } from './faults.js';
import type { PlannedFault } from './plan.js';

/** Inflicts faults, records them, and heals each. */
export class Nemesis {
  /** Settles when the last fault that is meant for a member has been healed. */
  private readonly queues = new Map<Member, Promise<unknown>>();

  constructor(
    private readonly lab: Lab,
    private readonly recorder: Recorder,
    private readonly say: (line: string) => void,
  ) {}

  /** Follows the plan until the signal, and ends when all is healed. */
  async run(plan: Iterator<PlannedFault, never>, signal: AbortSignal): Promise<void> {
    const underWay: Promise<void>[] = [];
    while (!signal.aborted) {
      const fault = plan.next().value;
      const failed = (error: unknown): void => {
        if (error !== signal.reason) this.say(`"${fault.kind}" went wrong: ${messageOf(error)}`);
      };
      underWay.push(this.carryOut(fault, signal).catch(failed));
      await pause(fault.gapMs, signal).catch(() => {});
    }
    await Promise.all(underWay);
    await this.revive(this.lab.members);
    await this.lab.heal();
  }

  /** Keeps a fault up for as long as some work takes. */
  private async during(kind: string, strike: Strike, work: () => Promise<unknown>): Promise<void> {
    const members = strike.members.map(({ name }) => name);
    const start = Date.now();
    this.say(`${kind}: ${members.join(', ')}`);
    try {
      await strike.inflict();
      await work().finally(() => this.recorder.add({ type: 'fault', kind, members, start, end: Date.now() }));
    } finally {
      await strike.heal();
    }
  }

  private async carryOut({ kind, choice, lastsMs }: PlannedFault, signal: AbortSignal): Promise<void> {
    const strike = await unlessAborted(Promise.resolve(faults[kind].aim(this.lab, choice)), signal);
    const earlier = [...strike.members, ...(strike.peers ?? [])].map((member) => this.queues.get(member));
    const turn = Promise.allSettled(earlier).then(async () => {
      await this.revive(strike.members);
      if (!signal.aborted) await this.during(kind, strike, () => pause(lastsMs, signal).catch(() => {}));
    });
    for (const member of strike.members) this.queues.set(member, turn);
    await turn;
  }

  /** Does what a supervisor would. */
  private async revive(members: Member[]): Promise<void> {
    const fallen = members.filter(({ state }) => state === 'down');
    for (const { name } of fallen)
      this.recorder.add({ type: 'casualty', member: name, noticedAt: Date.now() });
    await Promise.all(fallen.map((member) => member.start()));
  }
}
