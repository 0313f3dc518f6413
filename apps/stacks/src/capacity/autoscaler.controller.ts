import { Controller, type OnApplicationBootstrap } from '@nestjs/common';
import { pause } from '#concurrency';
import {
  autoscale,
  autoscaledIn,
  type Identity,
  identityOf,
  isVisible,
  presentSpec,
  stackKind,
  stacks,
  type Trend,
  watchScale,
} from '#domain';
import { messageOf } from '#errors';
import { Resources } from '#event-store';
import { Background, Handles, Nats, systemPrincipal, withCallContext } from '#messaging';
import { Catalog, stackListing } from '#projections';
import { type ReportLoadsRequest, StackLoadService } from '#protocol';
import { loggerFor } from '#telemetry';
import { LoadBoard } from './load-board.js';

type Watch = {
  stack: Identity;
  board: LoadBoard;
  /** By role or group. */
  trends: Map<string, Trend>;
  /** The connection to NATS over which the trends were seen. */
  connectedSince?: number;
};

const log = loggerFor('autoscaler');

const lookEveryMs = 1000;
const searchEveryMs = 5 * 60_000;
const mostWatches = 10_000;

/**
 * Scales roles and groups by their requests in flight. Every replica hears every router, and watches a stack only
 * while that has requests or is above its minimum.
 */
@Controller()
export class AutoscalerController implements OnApplicationBootstrap {
  private readonly watches = new Map<string, Watch>();

  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly nats: Nats,
    private readonly background: Background,
  ) {}

  /** Of a stack that grew and fell quiet before this process began, no router will say anything. */
  onApplicationBootstrap(): void {
    this.background.keep('The look for grown stacks', async (signal) => {
      for (const stack of await this.catalog.all(stackListing, { matching: { grown: true } }))
        this.watch(identityOf(stack));
      await pause(searchEveryMs, signal);
    });
  }

  @Handles(StackLoadService.method.reportLoads, { broadcast: true })
  report({ router, loads }: ReportLoadsRequest): void {
    for (const load of loads)
      this.watch(identityOf({ metadata: load.stack }))?.board.note(router, load, performance.now());
  }

  private watch(stack: Identity): Watch | undefined {
    const known = this.watches.get(stack.uid);
    if (known || this.watches.size >= mostWatches) return known;
    const watch = { stack, board: new LoadBoard(), trends: new Map() };
    this.watches.set(stack.uid, watch);
    void withCallContext({ principal: systemPrincipal }, () => this.follow(watch));
    return watch;
  }

  private async follow(watch: Watch): Promise<void> {
    const { signal } = this.background;
    for (let goesOn = true, wasFailing = false; goesOn && !signal.aborted; ) {
      try {
        await pause(lookEveryMs, signal);
        goesOn = await this.look(watch);
        wasFailing = false;
      } catch (err) {
        if (!wasFailing && !signal.aborted)
          log.warn({ err, stack: watch.stack }, `Cannot scale a stack: ${messageOf(err)}`);
        wasFailing = true;
        watch.trends.clear();
      }
    }
    this.watches.delete(watch.stack.uid);
  }

  /** False once there is nothing to watch. */
  private async look(watch: Watch): Promise<boolean> {
    const stack = await this.resources.find(stackKind, watch.stack);
    if (!isVisible(stack) || stacks.isDeleting(stack)) return false;
    // Silence while it could not hear says nothing.
    const { connectedSince } = this.nats;
    const earlier =
      connectedSince !== undefined && connectedSince === watch.connectedSince ? watch.trends : undefined;
    Object.assign(watch, { connectedSince, trends: new Map() });

    const nowMs = performance.now();
    const loads = watch.board.totals(nowMs);
    for (const scalable of autoscaledIn(presentSpec(stack))) {
      const { trend, next } = watchScale(stack, scalable, {
        earlier: earlier?.get(scalable.name),
        loads,
        nowMs,
      });
      watch.trends.set(scalable.name, trend);
      if (next)
        await this.resources.changeIfPresent(stackKind, watch.stack, (now) =>
          autoscale(now, stack, scalable, next),
        );
    }
    return loads.size > 0 || Boolean(stack.status?.scales.length);
  }
}
