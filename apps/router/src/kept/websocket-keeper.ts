import type { Socket } from 'node:net';
import { Injectable } from '@nestjs/common';
import { backoff, pause, unlessAborted } from '#concurrency';
import { actorKind, connectionGone, present } from '#domain';
import { hasCode, hasReason, TorporError } from '#errors';
import { Resources } from '#event-store';
import { FairQueue } from '#fairness';
import type { Placement } from '#protocol';
import { meter } from '#telemetry';
import type { TunnelStream } from '#tunnel';
import { Tunnels, Wakes } from '#waking';
import { RouterConfig } from '../router-config.js';
import { type Route, Routes } from '../routes.js';
import type { Target } from '../target.js';
import { ActorChanges } from './actor-changes.js';
import { fateOf } from './fate.js';
import { KeptSocket, type Ticket } from './kept-socket.js';

/** Where a WebSocket leads, and the end of its caller's right to that. */
export type Visit = { target: Target; route: Route; signal: AbortSignal };

/** A WebSocket whose actor is away. */
type Stay = Visit & { ticket: Ticket; isWanted: boolean; look(): void };

/** How long a message waits for its actor to find room, and how long other failures are tried again. */
const patienceMs = 60_000;
const claimLimitMs = 10_000;
const keepAliveMs = 60_000;

const tooManyKept = new TorporError({
  code: 'RESOURCE_EXHAUSTED',
  reason: 'TOO_MANY_KEPT',
  message: 'Too many WebSockets are being kept for sleeping actors. Connect again.',
});

const mayPass = (error: unknown): boolean =>
  !(error instanceof TorporError) || hasCode(error, 'RESOURCE_EXHAUSTED', 'UNAVAILABLE', 'ABORTED');

/** Keeps callers' WebSockets while their actors sleep, and joins them again when those wake, for whatever reason. */
@Injectable()
export class WebSocketKeeper {
  private readonly places: FairQueue;
  private readonly sockets = new Set<KeptSocket>();
  private readonly keptNow = meter.createUpDownCounter('torpor.kept.websockets', {
    description: 'The WebSockets that are kept for sleeping actors now.',
    unit: '{connection}',
  });

  constructor(
    private readonly changes: ActorChanges,
    private readonly resources: Resources,
    private readonly routes: Routes,
    private readonly wakes: Wakes,
    private readonly tunnels: Tunnels,
    private readonly config: RouterConfig,
  ) {
    this.places = new FairQueue(config.keptWebSockets);
  }

  /** Resolves once the WebSocket has closed. */
  async serve(caller: Socket, actor: TunnelStream, visit: Visit): Promise<void> {
    const over = new AbortController();
    let stay: Stay | undefined;
    const socket: KeptSocket = new KeptSocket(caller, this.config.keptSilenceMs, {
      parked: (ticket) => {
        stay = { ...visit, signal: over.signal, ticket, isWanted: false, look: () => {} };
        void this.keep(socket, stay);
      },
      wanted: () => {
        present(stay).isWanted = true;
        stay?.look();
      },
    });
    // The socket has its own limit on silence, and a caller that has vanished must not wait for that.
    caller.setTimeout(0).setKeepAlive(true, keepAliveMs);
    actor.setTimeout(this.config.keptSilenceMs, () => {});
    this.sockets.add(socket);
    socket.attach(actor);
    await unlessAborted(socket.closed, visit.signal).catch((error: unknown) => socket.close(error));
    this.sockets.delete(socket);
    over.abort();
    caller.destroySoon();
  }

  /** Unlike a caller's leaving, this wakes nobody. */
  closeAll(): void {
    for (const socket of this.sockets) socket.close();
  }

  private async keep(socket: KeptSocket, stay: Stay): Promise<void> {
    const leave = this.places.enter(stay.route.actor, () => socket.close(tooManyKept));
    if (!leave) return socket.close(tooManyKept);
    const stopListening = this.changes.listen(stay.route.actor, () => stay.look());
    this.keptNow.add(1);
    try {
      socket.attach(await this.untilBack(stay));
    } catch (error) {
      socket.close(error);
    } finally {
      this.keptNow.add(-1);
      stopListening();
      leave();
    }
  }

  private async untilBack(stay: Stay): Promise<TunnelStream> {
    const { route, ticket, signal } = stay;
    for (let failures = 0, failingSince = 0; ; ) {
      signal.throwIfAborted();
      const news = new Promise<void>((resolve) => {
        stay.look = resolve;
      });
      try {
        const fate = fateOf(await this.resources.find(actorKind, route.actor), ticket.captureId);
        if (fate === 'gone') throw connectionGone();
        if (fate !== 'asleep') return await this.claim(stay, fate);
        if (stay.isWanted) await this.wake(stay);
        else await unlessAborted(news, signal);
        failures = 0;
      } catch (error) {
        if (failures === 0) failingSince = performance.now();
        const isOverdue = performance.now() - failingSince > patienceMs;
        if (!mayPass(error) || isOverdue || hasReason(error, 'QUOTA_STORED_BYTES')) throw error;
        await pause(backoff(failures++, 50, 2000), signal);
      }
    }
  }

  /** As a new request would: an actor that is public no more is not woken by a stranger's old connection. */
  private async wake({ target, route, signal }: Stay): Promise<void> {
    const current = await this.routes.find(target);
    if (current.actor.uid !== route.actor.uid) throw connectionGone();
    await this.wakes.wake(current, signal);
  }

  private claim({ route, ticket }: Stay, placement: Placement): Promise<TunnelStream> {
    const target = { uid: route.actor.uid, port: route.port, kept: ticket.name };
    return this.tunnels.openAt(placement, target, AbortSignal.timeout(claimLimitMs));
  }
}
