import type { TunnelStream } from '#tunnel';

/** Only a clean connection lies between a whole answer and the next request. The actor's end failed a broken one. */
export type Outcome = 'clean' | 'spent' | 'broken';

/** A tunnel, as one request has it. */
export type Connection = {
  stream: TunnelStream;
  /** Whether to ask the program to leave it open. */
  mayBeKept: boolean;
  release(outcome: Outcome): void;
};

/** Far below the time after which any server closes an idle connection, so that no request meets that. */
export const idleLimitMs = 100;
/** This many requests in a row, with no gap as long as the idle limit, make a lane busy. */
export const busyStreak = 32;
/** The link below must be freed now and then, for its certificates to be checked. */
const ageLimitMs = 60_000;
const distrustMs = 10 * 60_000;
/** A new connection that has had no answer for so long may be waiting for a thread that a kept one holds. */
const starvedMs = 250;

type Kept = { stream: TunnelStream; openedAt: number; receivedAt: number };

/** Whether the program has closed it, or sent more, since its answer. */
const wasDisturbed = (stream: TunnelStream, answeredAt: number): boolean =>
  stream.peerHasEnded || stream.receivedAt !== answeredAt || stream.readableLength > 0;

export const singleUse = (stream: TunnelStream): Connection => ({
  stream,
  mayBeKept: false,
  release: () => stream.destroy(),
});

/**
 * The connections to one port of one actor. A request that meets a connection as the program closes it is lost,
 * since it cannot be sent again. So they are reused only while that pays, and only once one has passed a trial:
 * it was left idle after its answer, and the program left it open.
 */
export class Lane {
  /** The last to be released is taken first, so that those that are not needed run out. */
  private idle: Kept[] = [];
  private hasPassedTrial = false;
  private epoch: number | undefined;
  private streak = 0;
  private lastUsedAt = 0;
  private distrustedUntil = 0;
  private readonly starved = new Set<TunnelStream>();
  private sweeper: NodeJS.Timeout | undefined;

  /** Counts a request, and gives it a kept connection if there is one. */
  take(epoch: number | undefined): Connection | undefined {
    const now = performance.now();
    if (now - this.lastUsedAt >= idleLimitMs) this.streak = 0;
    // It may run another program now.
    if (epoch !== this.epoch) this.hasPassedTrial = false;
    this.epoch = epoch;
    this.lastUsedAt = now;
    this.streak++;
    for (let kept = this.idle.pop(); kept; kept = this.idle.pop()) {
      if (this.staysOpen(kept, now) && this.hasPassedTrial) return this.reuse(kept);
      kept.stream.destroy();
    }
    return undefined;
  }

  /** For the new tunnel of a request to which `take` gave none. */
  adopt(stream: TunnelStream): Connection {
    const now = performance.now();
    if (!stream.takesAnotherRequest || this.streak < busyStreak || now < this.distrustedUntil)
      return singleUse(stream);
    return this.hasPassedTrial ? this.firstUse(stream, now) : this.tryOut(stream);
  }

  private tryOut(stream: TunnelStream): Connection {
    this.streak = 0;
    const { epoch } = this;
    const judge = (receivedAt: number): void => {
      if (wasDisturbed(stream, receivedAt)) this.distrust();
      else if (epoch === this.epoch) this.hasPassedTrial = performance.now() >= this.distrustedUntil;
      stream.destroy();
    };
    const release = (outcome: Outcome): void => {
      if (outcome === 'clean') setTimeout(judge, idleLimitMs, stream.receivedAt).unref();
      else stream.destroy();
    };
    return { stream, mayBeKept: true, release };
  }

  private firstUse(stream: TunnelStream, openedAt: number): Connection {
    const hunger = setTimeout(() => stream.receivedAt === 0 && this.starved.add(stream), starvedMs).unref();
    const release = (outcome: Outcome): void => {
      clearTimeout(hunger);
      this.starved.delete(stream);
      if (outcome === 'clean') this.keep(stream, openedAt);
      else stream.destroy();
    };
    return { stream, mayBeKept: true, release };
  }

  private reuse({ stream, openedAt, receivedAt }: Kept): Connection {
    stream.beginAnotherRequest();
    const release = (outcome: Outcome): void => {
      if (outcome === 'broken' && stream.receivedAt === receivedAt) this.distrust();
      if (outcome === 'clean') this.keep(stream, openedAt);
      else stream.destroy();
    };
    return { stream, mayBeKept: true, release };
  }

  private keep(stream: TunnelStream, openedAt: number): void {
    this.lastUsedAt = performance.now();
    if (stream.peerHasEnded) this.distrust();
    // One connection makes way for each that is starved.
    const [starved] = this.starved;
    if (starved) this.starved.delete(starved);
    if (starved || !stream.takesAnotherRequest) return void stream.destroy();
    this.idle.push({ stream, openedAt, receivedAt: stream.receivedAt });
    this.sweeper ??= setInterval(() => this.sweep(), idleLimitMs / 2).unref();
  }

  private sweep(): void {
    const now = performance.now();
    this.idle = this.idle.filter((kept) => this.staysOpen(kept, now) || void kept.stream.destroy());
    if (this.idle.length > 0) return;
    clearInterval(this.sweeper);
    this.sweeper = undefined;
  }

  private staysOpen({ stream, openedAt, receivedAt }: Kept, now: number): boolean {
    if (now - receivedAt >= idleLimitMs || now - openedAt >= ageLimitMs) return false;
    if (!wasDisturbed(stream, receivedAt)) return stream.takesAnotherRequest;
    this.distrust();
    return false;
  }

  private distrust(): void {
    this.distrustedUntil = performance.now() + distrustMs;
    this.hasPassedTrial = false;
  }
}
