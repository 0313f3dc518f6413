import type { Duplex } from 'node:stream';
import { endsWithin } from '#concurrency';
import type { TunnelStream } from './tunnel-stream.js';
import type { Acceptance, Notice } from './wire.js';

/** How long one side may take to close once the other has. */
const lingerMs = 1000;

/** The worker's end of a tunnel, which carries one request at a time. */
export class Tunnel {
  /** Settles when the router is done with it. */
  readonly ended: Promise<void>;
  private actor: Duplex | undefined;
  private takesMoreRequests = true;
  private mayBeHalfOpen = false;
  private hearNotice = (_notice: Notice): void => {};
  private mayForward = (): boolean => true;

  constructor(private readonly router: TunnelStream) {
    router.onNotice = (notice) => {
      if (notice.type === 'half-open') this.mayBeHalfOpen = true;
      else this.hearNotice(notice);
    };
    this.ended = new Promise((resolve) =>
      router.once('end', () => this.mayBeHalfOpen || resolve()).once('close', () => resolve()),
    );
    void this.ended.then(() => {
      if (router.readableEnded) setTimeout(() => this.destroy(), lingerMs).unref();
      else this.destroy();
    });
  }

  get isWanted(): boolean {
    return this.router.readable;
  }

  /** From now on this is asked before anything is passed on, either way. Its first no cuts the tunnel. */
  guard(mayForward: () => boolean): void {
    this.mayForward = mayForward;
  }

  onAnotherRequest(listener: () => void): void {
    this.router.onAnotherRequest = listener;
  }

  onNotice(listener: (notice: Notice) => void): void {
    this.hearNotice = listener;
  }

  notify(notice: Notice): void {
    this.router.notify(notice);
  }

  /** Has the router close it after the request under way. */
  windUp(): void {
    if (this.actor && this.takesMoreRequests) this.router.windUp();
    this.takesMoreRequests = false;
  }

  join(actor: Duplex, accept: (acceptance: Acceptance) => void): void {
    const { router } = this;
    this.actor = actor;
    // Ahead of the pipes' own listeners. An end counts too, since it can complete an answer.
    for (const side of [router, actor])
      for (const event of ['data', 'end', 'close'])
        side.prependListener(event, () => this.mayForward() || this.cut());
    // What the actor sent before it failed is still delivered: it may be a whole answer.
    actor.on('error', () => {}).on('close', () => router.end().unpipe(actor).resume());
    actor.on('close', () => this.mayBeHalfOpen && router.destroySoon());
    if (!this.isWanted) return void this.destroy();
    accept({ takesMoreRequests: this.takesMoreRequests });
    router.pipe(actor).pipe(router);
    // Or the actor's own end would go unread.
    router.once('close', () => actor.resume());
  }

  /** Ends what the router reads. Its last words, such as a WebSocket's Close frame, still reach the actor. */
  async dismiss(): Promise<void> {
    const { actor, router } = this;
    if (actor && !actor.destroyed) {
      actor.unpipe(router).resume();
      router.end();
      await endsWithin(new Promise((resolve) => actor.once('close', resolve)), 2 * lingerMs);
    }
    this.destroy();
  }

  /** With a reset, so that the router cannot take what it has got for a whole answer. */
  cut(): void {
    this.router.abandon();
    this.actor?.destroy();
  }

  private destroy(): void {
    this.router.destroy();
    this.actor?.destroy();
  }
}
