import type { Duplex } from 'node:stream';
import { hasCode, TorporError } from '#errors';
import type { Notice, TunnelStream } from '#tunnel';
import { closeCodes, closeFrame, pongFor, WebSocketFrames } from '../forwarding/websocket-frames.js';

/** Names the sandbox's end of a WebSocket in one capture. */
export type Ticket = { captureId: string; name: string };

export type KeptSocketEvents = {
  /** The actor's end has been set aside. `attach` or `close` is to follow. */
  parked(ticket: Ticket): void;
  /** While it is parked, the caller has sent something that the actor must wake for. */
  wanted(): void;
};

/** What is read from the caller while the actor is away. The rest waits in the network. */
const mostPendingBytes = 64 * 1024;
/** Pongs wake nobody, so a caller that sends them unasked must not fill the buffer. */
const mostPendingPongBytes = 1024;
const noticeEveryMs = 200;

function closeCodeFor(error: unknown): number {
  if (hasCode(error, 'UNAUTHENTICATED', 'PERMISSION_DENIED')) return closeCodes.policyViolation;
  return hasCode(error, 'RESOURCE_EXHAUSTED') ? closeCodes.tryAgainLater : closeCodes.goingAway;
}

const silentTooLong = (limitMs: number): TorporError =>
  new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'CONNECTION_SILENT',
    message: `Nothing passed on the WebSocket for ${limitMs / 1000} s, not even a ping.`,
  });

/** A caller's WebSocket, joined to one tunnel after another. Its pings are answered here. */
export class KeptSocket {
  readonly closed: Promise<void>;
  private announceClosed!: () => void;
  private isClosed = false;
  private actor: TunnelStream | undefined;
  private readonly fromCaller = new WebSocketFrames();
  private readonly fromActor = new WebSocketFrames();
  /** For the next tunnel. */
  private pending: Buffer[] = [];
  private pendingBytes = 0;
  private isWanted = false;
  private isParked = false;
  private callerHasEnded = false;
  private noticedAt = 0;
  private readonly silence: NodeJS.Timeout;
  /** Set while the caller reads too slowly, which the worker must not take for quiet. */
  private backlog: NodeJS.Timeout | undefined;

  constructor(
    private readonly caller: Duplex,
    silenceLimitMs: number,
    private readonly events: KeptSocketEvents,
  ) {
    this.closed = new Promise((resolve) => {
      this.announceClosed = resolve;
    });
    this.silence = setTimeout(() => this.close(silentTooLong(silenceLimitMs)), silenceLimitMs);
    caller.on('data', (bytes: Buffer) => this.hearCaller(bytes));
    caller.on('end', () => this.endActor()).on('close', () => this.endActor());
    caller.on('drain', () => this.readActor());
    if (caller.destroyed) this.callerHasEnded = true;
  }

  attach(actor: TunnelStream): void {
    if (this.isClosed) return void actor.destroy();
    let ticket: Ticket | undefined;
    this.actor = actor;
    this.isParked = this.isWanted = false;
    actor.allowHalfOpen = true;
    actor.onNotice = (notice: Notice) => {
      if (notice.type !== 'keep' || this.actor !== actor || !actor.writable) return;
      ticket = notice;
      this.readActor();
      this.actor = undefined;
      actor.notify({ type: 'kept' });
      actor.end();
    };
    actor.on('data', (bytes: Buffer) => this.hearActor(bytes, actor)).on('drain', () => this.caller.resume());
    // The caller's reply to the Close frame is passed on, so the actor too sees a closing handshake.
    actor.on('end', () => ticket || this.endCaller(closeFrame(closeCodes.goingAway)));
    const leave = (): void => {
      // Only a tunnel that has ended both ways has lost nothing.
      if (ticket && actor.readableEnded && actor.writableFinished) this.park(ticket);
      else this.close();
    };
    if (actor.destroyed) leave();
    else actor.on('close', leave);

    this.noticedAt = Number.NEGATIVE_INFINITY;
    this.noticeMessage();
    const { pending } = this;
    [this.pending, this.pendingBytes] = [[], 0];
    if (pending.length === 0 || actor.write(Buffer.concat(pending))) this.caller.resume();
    if (this.callerHasEnded) this.endActor();
  }

  close(cause?: unknown): void {
    if (this.isClosed) return;
    this.isClosed = true;
    clearTimeout(this.silence);
    clearInterval(this.backlog);
    this.pending = [];
    this.endCaller(closeFrame(closeCodeFor(cause), cause instanceof TorporError ? cause.reason : ''));
    this.actor?.destroy();
    this.announceClosed();
  }

  private park(ticket: Ticket): void {
    if (this.isClosed) return;
    this.isParked = true;
    if (this.pendingBytes < mostPendingBytes) this.caller.resume();
    this.events.parked(ticket);
    if (this.isWanted) this.events.wanted();
  }

  private hearCaller(chunk: Buffer): void {
    if (this.isClosed) return;
    this.silence.refresh();
    for (const { kind, bytes } of this.fromCaller.follow(chunk)) {
      // Within one of the actor's frames, only the actor can answer.
      if (kind === 'ping' && this.fromActor.awaitsClose) this.answerPing(bytes);
      else this.sendToActor(bytes, kind !== 'pong');
    }
  }

  private answerPing(ping: Buffer): void {
    if (this.caller.writable && !this.caller.writableNeedDrain) this.caller.write(pongFor(ping));
  }

  private sendToActor(bytes: Buffer, isMessage: boolean): void {
    if (this.actor) {
      if (isMessage) this.noticeMessage();
      if (this.actor.writable && !this.actor.write(bytes)) this.caller.pause();
    } else if (isMessage || this.pendingBytes < mostPendingPongBytes) {
      // A copy, or a few bytes would pin the whole chunk.
      this.pending.push(Buffer.from(bytes));
      this.pendingBytes += bytes.length;
      if (this.pendingBytes >= mostPendingBytes) this.caller.pause();
      if (isMessage) this.want();
    }
  }

  private hearActor(chunk: Buffer, actor: TunnelStream): void {
    if (this.isClosed) return;
    this.silence.refresh();
    for (const { kind, bytes } of this.fromActor.follow(chunk)) {
      if (kind === 'message') this.noticeMessage(actor);
      if (this.caller.writable) this.caller.write(bytes);
    }
    // One that is being set aside has only the little that it had under way.
    if (!this.caller.writableNeedDrain || actor !== this.actor) return;
    actor.pause();
    this.backlog ??= setInterval(() => this.noticeMessage(), noticeEveryMs);
  }

  private readActor(): void {
    clearInterval(this.backlog);
    this.backlog = undefined;
    this.actor?.resume();
  }

  private noticeMessage(actor = this.actor): void {
    const now = performance.now();
    if (now - this.noticedAt < noticeEveryMs) return;
    this.noticedAt = now;
    actor?.notify({ type: 'message' });
  }

  private want(): void {
    if (this.isWanted || this.isClosed) return;
    this.isWanted = true;
    if (this.isParked) this.events.wanted();
  }

  private endActor(): void {
    this.callerHasEnded = true;
    if (!this.actor) this.want();
    else if (this.caller.destroyed) this.actor.resume().destroySoon();
    else this.actor.end();
  }

  private endCaller(frame: Buffer): void {
    if (this.caller.writable && this.fromActor.awaitsClose) this.caller.write(frame);
    this.caller.end();
  }
}
