import { join } from 'node:path';
import { messageOf } from '#errors';
import { remark } from '../output/terminal.js';
import { ChildLog } from './child-log.js';
import type { Child } from './children.js';
import { recordChildren } from './leftovers.js';
import { Supervised } from './supervised.js';

export type Pids = Record<string, number[]>;

type Tier = { graceMs: number; members: { roles: string[]; supervised: Supervised }[] };

/** The launcher's children, in tiers. Each tier needs the earlier ones until it has stopped. */
export class ProcessTree {
  private readonly tiers: Tier[] = [];
  private onPidsChange?: (pids: Pids) => void;

  constructor(private readonly directory: string) {}

  async startTier(children: Child[], graceMs: number): Promise<void> {
    const members = children.map((child) => {
      const path = join(this.directory, 'logs', `${child.name}.log`);
      const log = new ChildLog(path, (message) => remark(`${child.name}: ${message}`));
      return { roles: child.roles, supervised: new Supervised(child, log, () => this.publishPids()) };
    });
    this.tiers.push({ graceMs, members });
    await Promise.all(members.map(({ supervised }) => supervised.start()));
  }

  /** Calls the listener now, and after each change. */
  watchPids(listener: (pids: Pids) => void): void {
    listener(this.pids());
    this.onPidsChange = listener;
  }

  async stop(): Promise<void> {
    for (const { members, graceMs } of this.tiers.toReversed()) {
      await Promise.all(members.map(({ supervised }) => supervised.stop(graceMs)));
    }
  }

  private pids(): Pids {
    const pids: Pids = {};
    for (const { roles, supervised } of this.tiers.flatMap(({ members }) => members)) {
      for (const role of roles) pids[role] = (pids[role] ?? []).concat(supervised.pid ?? []);
    }
    return pids;
  }

  /** A full disk must not end the supervision. */
  private publishPids(): void {
    const pids = this.pids();
    try {
      recordChildren(this.directory, [...new Set(Object.values(pids).flat())]);
      this.onPidsChange?.(pids);
    } catch (error) {
      remark(`Cannot record the process ids: ${messageOf(error)}`);
    }
  }
}
