import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { upstreamFailed } from '#egress';
import { TorporError } from '#errors';
import { Bus } from '#messaging';
import { PeerService, type ResolvePeerResponse } from '#protocol';
import type { Endpoint } from '#sandbox';
import type { TunnelStream } from '#tunnel';
import type { Placed } from '../../instances/instance.js';

const { resolvePeer, connectPeer } = PeerService.method;

/** A resolver gives up after 5 s. */
const lookupLimitMs = 4000;

/** Asks routers for the members' peers. A worker opens no tunnel itself: the router calls back with one. */
@Injectable()
export class PeerCalls {
  private readonly awaited = new Map<string, { tunnel?: TunnelStream }>();

  constructor(private readonly bus: Bus) {}

  resolve({ actor, epoch }: Placed, hostname: string): Promise<ResolvePeerResponse> {
    const options = { repeatable: true, signal: AbortSignal.timeout(lookupLimitMs) };
    return this.bus.call(resolvePeer, { actor, epoch, hostname }, options);
  }

  /** The signal bounds the wait, not the connection. */
  async connect(
    { actor, epoch }: Placed,
    peer: Endpoint & { key: string | undefined },
    signal: AbortSignal,
  ): Promise<TunnelStream> {
    const call = randomUUID();
    const answer: { tunnel?: TunnelStream } = {};
    this.awaited.set(call, answer);
    try {
      await this.bus.call(connectPeer, { actor, epoch, ...peer, call }, { signal });
      if (answer.tunnel?.destroyed === false) return answer.tunnel;
      throw upstreamFailed('The connection to the peer broke off as it was made. Try again.');
    } catch (error) {
      answer.tunnel?.abandon();
      throw error;
    } finally {
      this.awaited.delete(call);
    }
  }

  take(call: string, tunnel: TunnelStream): void {
    const answer = this.awaited.get(call);
    if (!answer || answer.tunnel)
      throw new TorporError({ code: 'CANCELLED', reason: 'CALLER_LEFT', message: 'The caller went away.' });
    answer.tunnel = tunnel;
  }
}
