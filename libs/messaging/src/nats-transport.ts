import { create, type DescMethod, fromBinary, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import { Inject, Injectable } from '@nestjs/common';
import type { MessageHandler } from '@nestjs/microservices';
import { Empty, headers, type Msg, type Subscription } from 'nats';
import { loggerFor, tracedFrom } from '#telemetry';
import { systemPrincipal, withCallContext } from './call-context.js';
import { type HandlerOptions, patternOf } from './handles.js';
import { explained, MethodTransport } from './method-transport.js';
import { Nats } from './nats.js';
import * as wire from './wire.js';

export const ownAddress = Symbol('the address at which this service takes calls');

const log = loggerFor('messaging');

/** Serves a module's `@Handles` methods over NATS request/reply. */
@Injectable()
export class NatsTransport extends MethodTransport {
  private readonly subscriptions: Subscription[] = [];

  constructor(
    private readonly nats: Nats,
    @Inject(ownAddress) private readonly address: wire.Address,
  ) {
    super();
  }

  listen(callback: (error?: unknown) => void): void {
    for (const handler of this.messageHandlers.values()) {
      const { method, broadcast } = handler.extras as HandlerOptions & { method: DescMethod };
      const subject = wire.subjectOf(broadcast ? wire.everyReplica : this.address, method);
      const subscription = this.nats.connection.subscribe(subject, {
        queue: broadcast ? undefined : 'replicas',
        callback: (err, message) => {
          if (err) log.error({ err }, `Cannot serve ${subject}`);
          else void this.answer(message, method, handler);
        },
      });
      this.subscriptions.push(subscription);
    }
    this.nats.connection.flush().then(() => callback(), callback);
  }

  close(): void {
    for (const subscription of this.subscriptions.splice(0)) subscription.unsubscribe();
  }

  private async answer(message: Msg, method: DescMethod, handler: MessageHandler): Promise<void> {
    const working = setInterval(() => this.reply(message, Empty, 'working'), wire.workingIntervalMs);
    const principal = decodeURIComponent(message.headers?.get(wire.principalHeader) || systemPrincipal);
    try {
      const response = await withCallContext({ principal }, () =>
        tracedFrom(message.headers?.get(wire.traceHeader), patternOf(method), () =>
          this.invoke(handler, fromBinary(method.input, message.data)),
        ),
      );
      const init = response as MessageInitShape<typeof method.output>;
      this.reply(message, toBinary(method.output, create(method.output, init)));
    } catch (error) {
      const { code, reason, message: text } = explained(error);
      this.reply(message, Buffer.from(JSON.stringify({ code, reason, message: text })), 'failure');
    } finally {
      clearInterval(working);
    }
  }

  private reply(message: Msg, body: Uint8Array, kind?: wire.ReplyKind): void {
    if (this.nats.connection.isClosed()) return;
    const replyHeaders = kind && headers();
    if (kind) replyHeaders?.set(wire.replyHeader, kind);
    message.respond(body, { headers: replyHeaders });
  }
}
