import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { backoff, SingleFlight } from '#concurrency';
import { formatRef, hasEvent, type Identity, identityOf, templateKind } from '#domain';
import { hasCode, messageOf } from '#errors';
import { Reactions } from '#event-store';
import { Turns } from '#fairness';
import { Background } from '#messaging';
import { Catalog } from '#projections';
import { loggerFor } from '#telemetry';
import { GoldenBuilder } from './golden-builder.js';
import { GoldenCleanup } from './golden-cleanup.js';

const log = loggerFor('golden');

const rescanIntervalMs = 5000;
/** Each takes a slot from the actors for as long as it warms up. One atespace gets four of them at most. */
const buildsAtOnce = 7;
const longestWaitMs = 30_000;
const queueLimit = 1000;
/** Those beyond it are left to the rescan. */
const waitingPerAtespace = 16;

/** Sets golden builds off: at once for a new template, and by a rescan for those that met an obstacle. */
@Injectable()
export class GoldenBuilds implements OnApplicationBootstrap {
  private readonly flights = new SingleFlight<void>();
  private readonly turns = new Turns(buildsAtOnce);
  private readonly setbacks = new LRUCache<string, { count: number; retryAt: number }>({
    max: 10 * queueLimit,
  });

  constructor(
    private readonly builder: GoldenBuilder,
    private readonly cleanup: GoldenCleanup,
    private readonly catalog: Catalog,
    private readonly reactions: Reactions,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'build-golden-snapshots',
      kind: templateKind,
      when: () => true,
      run: async ({ ref, uid, events }) => {
        if (hasEvent(events, 'TemplateCreated')) this.start({ ...ref, uid });
        if (hasEvent(events, 'TemplateGoldenFailed')) await this.cleanup.removeActor(uid);
        if (hasEvent(events, 'TemplateDeleted')) await this.cleanup.removeAll(uid);
      },
    });
    this.background.every('The rescan of golden builds', rescanIntervalMs, async () => {
      for (const template of await this.catalog.unbuiltTemplates(queueLimit))
        this.start(identityOf(template));
    });
  }

  private buildInTurn(template: Identity): Promise<void> {
    return new Promise((resolve, reject) => {
      this.turns.add(template.atespace, () => this.builder.build(template).then(resolve, reject));
    });
  }

  private start(template: Identity): void {
    if (this.turns.waitingIn(template.atespace) >= waitingPerAtespace || this.flights.has(template.uid))
      return;
    const { count = 0, retryAt = 0 } = this.setbacks.get(template.uid) ?? {};
    if (performance.now() < retryAt) return;
    this.flights
      .run(template.uid, () => this.buildInTurn(template))
      .catch((err: unknown) => {
        this.setbacks.set(template.uid, {
          count: count + 1,
          retryAt: performance.now() + backoff(count, 1000, longestWaitMs),
        });
        const level =
          hasCode(err, 'RESOURCE_EXHAUSTED', 'ABORTED') || this.background.signal.aborted ? 'debug' : 'warn';
        log[level](
          { err },
          `The golden build of ${formatRef(template)} will be tried again: ${messageOf(err)}`,
        );
      });
  }
}
