import { Controller, type OnApplicationBootstrap } from '@nestjs/common';
import pLimit from 'p-limit';
import {
  actorKind,
  answersComeTo,
  connectionGone,
  formatRef,
  hasConnectionsOn,
  hasEvent,
  identityOf,
  present,
  workerKind,
} from '#domain';
import { messageOf } from '#errors';
import { Reactions, Resources } from '#event-store';
import { callingWorker, Handles } from '#messaging';
import { Catalog } from '#projections';
import { KeptConnectionService, WakeCause, type WakeForConnectionRequest } from '#protocol';
import { loggerFor } from '#telemetry';
import { Verbs } from './verbs.js';

const method = KeptConnectionService.method;
const log = loggerFor('workflows');
const wakesAtOnce = 8;

/** Wakes the actors that sleep while a worker holds their connections. */
@Controller()
export class KeptConnectionsController implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly reactions: Reactions,
    private readonly verbs: Verbs,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'wake-waiters-of-lost-workers',
      kind: workerKind,
      when: ({ events }) => hasEvent(events, 'WorkerLost'),
      run: ({ ref }) => this.wakeWaitersOf(ref.name),
    });
  }

  @Handles(method.wakeForConnection)
  async wake({ actor, epoch }: WakeForConnectionRequest): Promise<void> {
    const record = actor?.uid ? await this.resources.find(actorKind, actor) : undefined;
    if (!record || !hasConnectionsOn(record, callingWorker() ?? '', epoch)) throw connectionGone();
    await this.verbs.awaken(present(actor), WakeCause.CONNECTION);
  }

  @Handles(method.reportConnectionsLost)
  reportLoss(): Promise<void> {
    return this.wakeWaitersOf(present(callingWorker()));
  }

  /** No answer will come to wake them. One that cannot wake now learns so at its next wake. */
  private async wakeWaitersOf(worker: string): Promise<void> {
    const waiters = (await this.catalog.actorsHeldBy(worker)).filter(
      (each) => answersComeTo(each) === worker,
    );
    const limit = pLimit(wakesAtOnce);
    await Promise.all(
      waiters
        .map(identityOf)
        .map((actor) =>
          limit(() => this.verbs.awaken(actor, WakeCause.CONNECTION)).catch((err: unknown) =>
            log.warn(
              { err, actor },
              `${formatRef(actor)} has lost its calls, and sleeps on: ${messageOf(err)}`,
            ),
          ),
        ),
    );
  }
}
