import { pause } from '#concurrency';
import { Policy } from '#egress';
import { hasCode } from '#errors';
import type { GetEgressRulesResponse } from '#protocol';
import { unavailable } from './proxy/refusals.js';

/** Counted from the moment of asking, so no byte passes under rules that were replaced 2 s ago. */
const validForMs = 1900;
const patienceMs = 15_000;
const retryMs = 250;

export type ClearanceSource = {
  /** Whether this copy of the actor is certain to be the only one. */
  isOnlyCopy(): boolean;
  fetchRules(knownRevision: string): Promise<GetEgressRulesResponse>;
  onChange(policy: Policy): void;
};

/** Whether an actor may use the network now, and under which rules. They are asked for, so no news can be lost. */
export class Clearance {
  policy: Policy = new Policy({ templateRules: [] });
  revision = '';
  private askedAt = Number.NEGATIVE_INFINITY;
  private asking: Promise<void> | undefined;

  constructor(private readonly source: ClearanceSource) {}

  get ageMs(): number {
    return performance.now() - this.askedAt;
  }

  get isValid(): boolean {
    return this.ageMs < validForMs && this.source.isOnlyCopy();
  }

  async valid(): Promise<Policy> {
    const giveUpAt = performance.now() + patienceMs;
    while (!this.isValid) {
      if (!this.source.isOnlyCopy()) throw notOnlyCopy();
      if (performance.now() > giveUpAt)
        throw unavailable(
          "The actor's egress rules cannot be read, since the identity service does not answer. Try again.",
        );
      await this.refresh().catch((error: unknown) =>
        hasCode(error, 'PERMISSION_DENIED') ? Promise.reject(notOnlyCopy()) : pause(retryMs),
      );
    }
    return this.policy;
  }

  refresh(): Promise<void> {
    this.asking ??= this.ask().finally(() => {
      this.asking = undefined;
    });
    return this.asking;
  }

  private async ask(): Promise<void> {
    const askedAt = performance.now();
    const rules = await this.source.fetchRules(this.revision);
    if (rules.revision !== this.revision) {
      this.revision = rules.revision;
      this.policy = new Policy(rules);
      this.source.onChange(this.policy);
    }
    this.askedAt = askedAt;
  }
}

const notOnlyCopy = (): Error =>
  unavailable("The actor's worker has lost touch with the cluster, or the actor is leaving it. Try again.");
