import type { StreamInfo } from 'nats';

/** A follower stands for election after 4 s without its leader, at the earliest. */
const quorumAgeLimitMs = 2500;
const trustMs = 1000;
/** A new leader answers at once, also while it still applies what its predecessor acknowledged. */
const settlingMs = 500;

/**
 * Decides whether a replicated stream's leader may be believed. NATS serves reads without asking a quorum,
 * so a leader that was frozen or cut off answers from the past until it learns that it was replaced.
 */
export class LeaderCheck {
  private leader?: string;
  private settledAt = 0;
  private trustedUntil = 0;
  private highestSequence = 0;

  /** Whether no other server can have been elected by this moment of the monotonic clock. */
  covers(moment: number): boolean {
    return moment < this.trustedUntil;
  }

  /** Asks for the stream's state, and throws unless that holds every write acknowledged before the call. */
  async confirm(ask: () => Promise<StreamInfo>): Promise<StreamInfo> {
    const askedAt = performance.now();
    const known = this.highestSequence;
    const info = await ask();
    if (info.config.num_replicas <= 1) {
      this.trustedUntil = Number.POSITIVE_INFINITY;
      return info;
    }
    const doubt = this.doubtAbout(info, askedAt, known);
    this.trustedUntil = doubt ? 0 : askedAt + trustMs;
    if (doubt) throw new Error(doubt);
    this.saw(info.state.last_seq);
    return info;
  }

  saw(sequence: number): void {
    this.highestSequence = Math.max(this.highestSequence, sequence);
  }

  private doubtAbout(
    { config, cluster, state }: StreamInfo,
    askedAt: number,
    known: number,
  ): string | undefined {
    if (!cluster?.leader) return 'it has no leader';
    // The time since a follower was heard is in nanoseconds, and 0 if it never was.
    const heard = (cluster.replicas ?? []).filter(
      ({ active }) => active > 0 && active / 1e6 < quorumAgeLimitMs,
    );
    if (heard.length + 1 <= config.num_replicas / 2) return `its leader ${cluster.leader} has no quorum`;
    if (this.leader && this.leader !== cluster.leader) this.settledAt = performance.now() + settlingMs;
    this.leader = cluster.leader;
    return askedAt < this.settledAt || state.last_seq < known ? 'its new leader is catching up' : undefined;
  }
}
