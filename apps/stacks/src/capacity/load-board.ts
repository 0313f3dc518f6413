import type { Load } from '#domain';
import type { RoleLoad } from '#protocol';

/** A router says so when a role's requests have ended. One that is silent for this long has gone, with its requests. */
const silenceLimitMs = 10_000;

/** What each router last said of one stack's roles. */
export class LoadBoard {
  private readonly latest = new Map<string, { load: RoleLoad; atMs: number }>();

  note(router: string, load: RoleLoad, atMs: number): void {
    const key = `${router}/${load.role}`;
    if (load.reach > 0) this.latest.set(key, { load, atMs });
    else this.latest.delete(key);
  }

  /** By role, for those that have requests. */
  totals(nowMs: number): Map<string, Load> {
    const totals = new Map<string, Load>();
    for (const [key, { load, atMs }] of this.latest) {
      if (nowMs - atMs > silenceLimitMs) {
        this.latest.delete(key);
        continue;
      }
      const { requests = 0, reach = 0 } = totals.get(load.role) ?? {};
      totals.set(load.role, { requests: requests + load.requests, reach: Math.max(reach, load.reach) });
    }
    return totals;
  }
}
