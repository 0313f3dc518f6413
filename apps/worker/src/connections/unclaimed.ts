import type { Duplex } from 'node:stream';
import { connectionGone } from '#domain';
import type { Instance } from '../instances/instance.js';

/** A router comes within moments, unless it or the caller has gone. */
const claimLimitMs = 15_000;

/** The sandbox's ends of WebSockets that routers have kept. Until it is claimed, each counts as a request in flight. */
export class Unclaimed {
  private readonly byName = new Map<string, { stream: Duplex; withdraw(): void }>();

  offer(instance: Instance, name: string, stream: Duplex): void {
    if (stream.destroyed) return;
    const close = (): void => {
      withdraw();
      stream.destroy();
    };
    const stopCounting = instance.activity.trackOutbound(close);
    const limit = setTimeout(() => (instance.phase === 'starting' ? limit.refresh() : close()), claimLimitMs);
    const withdraw = (): void => {
      this.byName.delete(name);
      stream.off('close', withdraw);
      clearTimeout(limit);
      stopCounting();
    };
    this.byName.set(name, { stream: stream.on('close', withdraw), withdraw });
  }

  /** Each is given once. */
  claim(name: string): Duplex {
    const offer = this.byName.get(name);
    if (!offer) throw connectionGone();
    offer.withdraw();
    return offer.stream;
  }
}
