import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { explained } from '#messaging';
import { tracedFrom } from '#telemetry';
import type { TunnelStream } from '#tunnel';
import type { Caller } from './callers/caller.js';
import { Listener } from './callers/listener.js';
import { forward } from './forwarding/forward.js';
import { Gate } from './gate.js';
import { RouterConfig } from './router-config.js';
import { RouterMetrics } from './router-metrics.js';
import { type Route, Routes } from './routes.js';
import { badConnect, connectTargetOf, type Target, targetOf } from './target.js';
import { Connector } from './waking/connector.js';
import { Wait } from './waking/wait.js';

@Injectable()
export class IngressServer implements OnApplicationBootstrap, OnModuleDestroy {
  /** The requests inside a CONNECT come with its target. */
  private readonly listener: Listener<Target>;

  constructor(
    private readonly routes: Routes,
    private readonly gate: Gate,
    private readonly connector: Connector,
    private readonly metrics: RouterMetrics,
    private readonly config: RouterConfig,
  ) {
    // A caller hears nothing during the wake, nor while the actor is silent, and is then told why.
    const callerSilenceMs = config.wakeTimeoutMs + config.silenceLimitMs + 10_000;
    this.listener = new Listener(callerSilenceMs, (caller, connect) => {
      tracedFrom(caller.headers.traceparent?.toString(), 'ingress', () =>
        caller.method === 'CONNECT' ? this.serveConnect(caller, connect) : this.serve(caller, connect),
      ).catch((error: unknown) => caller.refuse(explained(error)));
    });
  }

  onApplicationBootstrap(): Promise<void> {
    return this.listener.listen(this.config.port);
  }

  onModuleDestroy(): void {
    this.listener.close();
  }

  private async serve(caller: Caller, connect: Target | undefined): Promise<void> {
    let stopWatching: (() => void) | undefined;
    try {
      const actor = await this.reachActor(caller, connect, (target, { pass }) => {
        stopWatching = pass && this.gate.watch(target, pass, caller.stop);
      });
      await forward(caller, actor, this.config.silenceLimitMs);
    } finally {
      stopWatching?.();
    }
  }

  private async reachActor(
    caller: Caller,
    connect: Target | undefined,
    onRoute: (target: Target, route: Route) => void,
  ): Promise<TunnelStream> {
    const since = performance.now();
    let route: Route | undefined;
    let wait: Wait | undefined;
    try {
      const target = targetOf(caller, this.config.domain, connect);
      route = await this.routes.find(target);
      onRoute(target, route);
      wait = new Wait(route.actor, caller.stop);
      const actor = await this.connector.connect(route, wait);
      this.metrics.routed(since, { route, wait });
      return actor;
    } catch (error) {
      this.metrics.routed(since, { route, wait, error });
      throw error;
    }
  }

  /** Wakes nothing and opens nothing: the router itself reads the requests that follow. */
  private async serveConnect(caller: Caller, outer: Target | undefined): Promise<void> {
    if (outer) throw badConnect('it is inside another');
    if (!caller.takeOver) throw badConnect('it must be sent as HTTP/1.1');
    const target = connectTargetOf(caller, this.config.domain);
    await this.routes.find(target);
    caller.stop.signal.throwIfAborted();
    this.listener.read(caller.takeOver(200, []), target);
  }
}
