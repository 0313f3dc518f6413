import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { hasCode } from '#errors';
import { explained } from '#messaging';
import { tracedFrom } from '#telemetry';
import { Connector, Wait } from '#waking';
import type { Caller } from './callers/caller.js';
import { Listener } from './callers/listener.js';
import { forward } from './forwarding/forward.js';
import { isWebSocket, splice } from './forwarding/splice.js';
import { Gate } from './gate.js';
import { WebSocketKeeper } from './kept/websocket-keeper.js';
import { type Connection, singleUse } from './reuse/lane.js';
import { Lanes } from './reuse/lanes.js';
import { RouterConfig } from './router-config.js';
import { RouterMetrics, type Routing } from './router-metrics.js';
import { Routes } from './routes.js';
import { RoleRoutes } from './stacks/role-routes.js';
import { RoleTraffic } from './stacks/role-traffic.js';
import { type AnyTarget, badConnect, connectTargetOf, type Target, targetOf } from './target.js';

type Progress = Routing & { target?: Target; stopCounting?: () => void };

@Injectable()
export class IngressServer implements OnApplicationBootstrap, OnModuleDestroy {
  /** The requests inside a CONNECT come with its target. */
  private readonly listener: Listener<AnyTarget>;

  constructor(
    private readonly routes: Routes,
    private readonly roles: RoleRoutes,
    private readonly traffic: RoleTraffic,
    private readonly gate: Gate,
    private readonly connector: Connector,
    private readonly lanes: Lanes,
    private readonly keeper: WebSocketKeeper,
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
    this.keeper.closeAll();
    this.listener.close();
  }

  private async serve(caller: Caller, connect: AnyTarget | undefined): Promise<void> {
    const progress: Progress = { since: performance.now() };
    try {
      await this.relay(caller, await this.reachActor(caller, connect, progress), progress);
    } finally {
      progress.stopCounting?.();
    }
  }

  private async relay(caller: Caller, connection: Connection, { route, target }: Progress): Promise<void> {
    // Only from here: a burst of wakes, which slows identity too, must not cost the requests that wait for them.
    const stopWatching = target && route?.pass && (await this.gate.watch(target, route.pass, caller.stop));
    try {
      await forward(caller, connection, this.config.silenceLimitMs, (socket, actor, protocol) =>
        target && route?.keepsWebsockets && isWebSocket(protocol)
          ? this.keeper.serve(socket, actor, { target, route, signal: caller.stop.signal })
          : splice(socket, actor, protocol),
      );
    } finally {
      stopWatching?.();
    }
  }

  private async reachActor(
    caller: Caller,
    connect: AnyTarget | undefined,
    progress: Progress,
  ): Promise<Connection> {
    try {
      const target = targetOf(caller, this.config.domain, connect);
      const connection = await this.withActor(target, (chosen) =>
        this.routeAndConnect(caller, chosen, progress),
      );
      this.metrics.routed(progress);
      return connection;
    } catch (error) {
      this.metrics.routed(progress, error);
      throw error;
    }
  }

  private withActor<Result extends object>(
    target: AnyTarget,
    use: (chosen: Target) => Promise<Result>,
  ): Promise<Result> {
    return 'actor' in target ? use(target) : this.roles.reach(target, use);
  }

  private async routeAndConnect(caller: Caller, target: Target, progress: Progress): Promise<Connection> {
    const route = await this.routes.find(target);
    const isSecondRoute = progress.route !== undefined;
    progress.route = route;
    progress.target = target;
    progress.stopCounting?.();
    progress.stopCounting = target.seat && this.traffic.begin(target.seat);
    const lane = this.lanes.of(route, caller);
    const kept = lane?.take(route.placement?.epoch);
    if (kept) return kept;
    try {
      progress.wait = new Wait(route.actor, caller.stop);
      const stream = await this.connector.connect(route, progress.wait);
      return lane?.adopt(stream) ?? singleUse(stream);
    } catch (error) {
      if (isSecondRoute || !hasCode(error, 'NOT_FOUND') || !(await this.routes.isOutdated(route)))
        throw error;
      return this.routeAndConnect(caller, target, progress);
    }
  }

  /** Wakes nothing and opens nothing: the router itself reads the requests that follow. */
  private async serveConnect(caller: Caller, outer: AnyTarget | undefined): Promise<void> {
    if (outer) throw badConnect('it is inside another');
    if (!caller.takeOver) throw badConnect('it must be sent as HTTP/1.1');
    const target = connectTargetOf(caller, this.config.domain);
    // With a key it takes no member's turn, which the request inside would then always miss.
    const asked = 'actor' in target ? target : { ...target, key: target.key ?? '' };
    await this.withActor(asked, (chosen) => this.routes.find(chosen));
    caller.stop.signal.throwIfAborted();
    this.listener.read(caller.takeOver(200, []), target);
  }
}
