import {
  create,
  type DescMessage,
  type DescMethod,
  type DescMethodUnary,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import { type BeforeApplicationShutdown, Inject, Injectable } from '@nestjs/common';
import type { MessageHandler } from '@nestjs/microservices';
import { Empty, headers, type Msg, type Subscription } from 'nats';
import { endsWithin } from '#concurrency';
import type { Failure } from '#errors';
import { loggerFor, tracedFrom } from '#telemetry';
import { serviceStopping } from './background.js';
import { type CallContext, systemPrincipal, withCallContext } from './call-context.js';
import { type HandlerOptions, patternOf } from './handles.js';
import { explained, MethodTransport } from './method-transport.js';
import { Nats } from './nats.js';
import { StallWatch } from './stall-watch.js';
import * as wire from './wire.js';
import { workerBroadcasts, workerMethods } from './worker-methods.js';

/** How long a service that stops goes on with the calls that it has begun. */
const finishLimitMs = 4000;

const log = loggerFor('messaging');

const contextOfService = ({ headers }: Msg): CallContext => ({
  principal: decodeURIComponent(headers?.get(wire.principalHeader) || systemPrincipal),
});

/** Nothing that a worker says of itself counts. */
function contextOfWorker({ subject, reply }: Msg): CallContext | undefined {
  const worker = wire.workerIn(subject);
  return worker && (!reply || wire.isInboxOf(worker, reply))
    ? { principal: systemPrincipal, worker }
    : undefined;
}

/** Serves a module's `@Handles` methods over NATS request/reply. */
@Injectable()
export class NatsTransport extends MethodTransport implements BeforeApplicationShutdown {
  private readonly subscriptions: Subscription[] = [];
  private readonly underWay = new Map<Msg, Promise<void>>();
  private stalls?: StallWatch;
  /** The worker whose transport this is, if any. */
  private readonly worker: string | undefined;

  constructor(
    private readonly nats: Nats,
    @Inject(wire.ownAddress) private readonly address: wire.Address,
  ) {
    super();
    this.worker = wire.workerIn(address);
  }

  listen(callback: (error?: unknown) => void): void {
    this.stalls = new StallWatch(this.nats.connection, wire.silenceLimitMs / 2);
    for (const handler of this.messageHandlers.values()) {
      const { method, broadcast } = handler.extras as HandlerOptions & { method: DescMethod };
      this.serve(broadcast ? this.broadcastAddress(method) : this.address, handler, contextOfService);
      if (workerMethods.has(method)) this.serve(wire.fromWorker('*'), handler, contextOfWorker);
    }
    this.nats.connection.flush().then(() => callback(), callback);
  }

  /** New calls go to the other replicas. Those on their way here, or begun, get some time to end. */
  async close(): Promise<void> {
    const subscriptions = this.subscriptions.splice(0);
    if (subscriptions.length === 0) return;
    const drained = Promise.allSettled(subscriptions.map(async (subscription) => subscription.drain()));
    await endsWithin(
      drained.then(() => Promise.all(this.underWay.values())),
      finishLimitMs,
    );
    this.stalls?.stop();
  }

  /** Spares the callers of unfinished calls the wait for a silence. A workflow is finished by another replica. */
  beforeApplicationShutdown(): void {
    for (const message of this.underWay.keys()) this.fail(message, serviceStopping());
  }

  private broadcastAddress({ parent }: DescMethod): wire.Address {
    if (workerBroadcasts.has(parent)) return wire.everyWorker;
    if (this.worker) throw new Error(`${parent.name} is not among the workerBroadcasts.`);
    return wire.everyReplica;
  }

  /** A call for which there is no context is dropped unanswered. */
  private serve(
    address: wire.Address,
    handler: MessageHandler,
    contextOf: (message: Msg) => CallContext | undefined,
  ): void {
    const { method, broadcast } = handler.extras as HandlerOptions & { method: DescMethod };
    const subject = wire.subjectOf(address, method);
    const subscription = this.nats.connection.subscribe(subject, {
      queue: broadcast ? undefined : 'replicas',
      callback: (err, message) => {
        if (err) return log.error({ err }, `Cannot serve ${subject}`);
        const context = contextOf(message);
        if (!context) return;
        // Its caller may have been told long ago that it failed, and have gone on to other things.
        if (!broadcast && this.stalls?.isReadingBacklog) this.reply(message, Empty, 'declined');
        else this.begin(message, method, handler, context);
      },
    });
    this.subscriptions.push(subscription);
  }

  private begin(message: Msg, method: DescMethod, handler: MessageHandler, context: CallContext): void {
    this.underWay.set(
      message,
      this.answer(message, method, handler, context).finally(() => this.underWay.delete(message)),
    );
  }

  private async answer(
    message: Msg,
    method: DescMethod,
    handler: MessageHandler,
    context: CallContext,
  ): Promise<void> {
    const working = setInterval(() => this.reply(message, Empty, 'working'), wire.workingIntervalMs);
    try {
      const response = await withCallContext(context, () =>
        tracedFrom(message.headers?.get(wire.traceHeader), patternOf(method), () =>
          this.invoke(handler, fromBinary(method.input, message.data)),
        ),
      );
      const init = response as MessageInitShape<typeof method.output>;
      this.reply(message, toBinary(method.output, create(method.output, init)));
    } catch (error) {
      this.fail(message, explained(error));
    } finally {
      clearInterval(working);
    }
  }

  private fail(call: Msg, { code, reason, message }: Failure): void {
    this.reply(call, Buffer.from(JSON.stringify({ code, reason, message })), 'failure');
  }

  private reply(message: Msg, body: Uint8Array, kind?: wire.ReplyKind): void {
    if (!message.reply || this.nats.connection.isClosed()) return;
    const replyHeaders = kind && headers();
    if (kind) replyHeaders?.set(wire.replyHeader, kind);
    this.nats.connection.publish(wire.answerSubject(message.reply, this.worker), body, {
      headers: replyHeaders,
    });
  }
}

/** Serves one method at an address of its own until the signal aborts, for a handler that is in no controller. */
export function serveAt<Input extends DescMessage>(
  nats: Nats,
  address: wire.Address,
  method: DescMethodUnary<Input>,
  handle: (request: MessageShape<Input>) => Promise<void>,
  signal: AbortSignal,
): void {
  const transport = new NatsTransport(nats, address);
  transport.addHandler(patternOf(method), handle, false, { method });
  // The subscription outlasts any failure of the connection.
  transport.listen(() => {});
  signal.addEventListener('abort', () => transport.close(), { once: true });
}
