import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { formatRef, present } from '#domain';
import { hasCode, hasReason, messageOf } from '#errors';
import { Background, Bus } from '#messaging';
import { KeptConnectionService } from '#protocol';
import { loggerFor, meter } from '#telemetry';
import type { Instance } from '../instances/instance.js';
import { WorkerConfig } from '../worker-config.js';
import type { OpenConnections } from './open-connections.js';

const log = loggerFor('worker');

/** How long an answer waits for its actor to find room. */
const wakePatienceMs = 5 * 60_000;

/** The actors that sleep while this worker holds their connections, each of which can wake its actor. */
@Injectable()
export class Sleepers {
  private readonly byCapture = new Map<string, OpenConnections>();

  constructor(
    private readonly bus: Bus,
    private readonly background: Background,
    private readonly config: WorkerConfig,
  ) {
    meter
      .createObservableUpDownCounter('torpor.kept.waiting_actors', {
        description: 'The sleeping actors whose outbound connections this worker holds now.',
        unit: '{actor}',
      })
      .addCallback((result) => result.observe(this.byCapture.size));
  }

  /** For an actor that has been captured with the connections that were set aside. */
  hold(instance: Instance, captureId: string): void {
    const { connections } = instance;
    const { keepsConnections, keepsOutbound } = connections.summary;
    if (!keepsConnections) return;
    const wake = (): void => {
      connections.onDisturbed = () => {};
      void this.wake(instance, captureId);
    };
    const { areDisturbed } = connections;
    connections.hold();
    if (keepsOutbound) {
      this.byCapture.set(captureId, connections);
      connections.onDisturbed = wake;
    } else connections.drop();
    if (areDisturbed) wake();
  }

  /** For every new instance that has its sandbox. `captureId` is empty if it has no connections to take up. */
  welcome(instance: Instance, captureId: string): void {
    const held = this.byCapture.get(captureId);
    if (held?.instance.actor.uid === instance.actor.uid) {
      this.byCapture.delete(captureId);
      held.onDisturbed = () => {};
      instance.connections = held;
    }
    instance.connections.hasRoom = () => this.byCapture.size < this.config.waitingActors;
    instance.connections.takeUp(instance, captureId, present(instance.sandbox).takeSavedConnections());
  }

  /** Has those of the last process woken to see their calls fail, unless the end of its lease has done that. */
  async reportLoss(): Promise<void> {
    const options = { signal: this.background.signal, patienceMs: wakePatienceMs };
    await this.bus
      .call(KeptConnectionService.method.reportConnectionsLost, {}, options)
      .catch((err: unknown) => {
        if (!options.signal.aborted)
          log.warn({ err }, `The actors that waited for answers here could not be woken: ${messageOf(err)}`);
      });
  }

  /** Never rejects. Whatever is still held afterwards has no actor to come back to. */
  private async wake({ actor, epoch }: Instance, captureId: string): Promise<void> {
    const { signal } = this.background;
    const giveUpAt = performance.now() + wakePatienceMs;
    for (let attempt = 0; ; attempt++) {
      try {
        await this.bus.call(KeptConnectionService.method.wakeForConnection, { actor, epoch }, { signal });
        break;
      } catch (err) {
        if (hasReason(err, 'CONNECTION_GONE')) break;
        const isOverdue = signal.aborted || performance.now() > giveUpAt;
        if (isOverdue || !hasCode(err, 'RESOURCE_EXHAUSTED', 'UNAVAILABLE', 'ABORTED')) {
          log.warn(
            { err, actor },
            `${formatRef(actor)} could not be woken for a connection: ${messageOf(err)}`,
          );
          break;
        }
        await pause(backoff(attempt, 100, 2000), signal).catch(() => {});
      }
    }
    this.byCapture.get(captureId)?.drop();
    this.byCapture.delete(captureId);
  }
}
