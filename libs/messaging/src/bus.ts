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
import { Injectable } from '@nestjs/common';
import { createInbox, headers, type Msg, type MsgHdrs } from 'nats';
import { backoff, pause } from '#concurrency';
import { type Failure, TorporError } from '#errors';
import { currentTraceparent } from '#telemetry';
import { currentPrincipal } from './call-context.js';
import { Nats } from './nats.js';
import * as wire from './wire.js';

export type CallOptions = {
  to?: wire.Address;
  /** Ends the wait, not the work. */
  signal?: AbortSignal;
  /** How long to wait for a handler to appear. The default outlasts the restart of a service. */
  patienceMs?: number;
};

const noRespondersStatus = 503;
const longestCallMs = 10 * 60_000;

/** Calls the `@Handles` methods of other services. */
@Injectable()
export class Bus {
  private readonly inbox = createInbox();
  private readonly awaitingReply = new Map<string, (reply: Msg) => void>();
  private calls = 0;

  constructor(private readonly nats: Nats) {
    nats.connection.subscribe(`${this.inbox}.*`, {
      callback: (error, reply) => {
        if (!error) this.awaitingReply.get(reply.subject)?.(reply);
      },
    });
  }

  async call<Input extends DescMessage, Output extends DescMessage>(
    method: DescMethodUnary<Input, Output>,
    request: MessageInitShape<Input>,
    { to = wire.methodOwner, signal, patienceMs = 10_000 }: CallOptions = {},
  ): Promise<MessageShape<Output>> {
    const body = toBinary(method.input, create(method.input, request));
    const giveUpAt = performance.now() + patienceMs;
    for (let attempt = 0; ; attempt++) {
      const reply = await this.exchange(method, to, body, signal);
      if (reply.headers?.get(wire.replyHeader) === 'failure') throw new TorporError(reply.json<Failure>());
      if (reply.headers?.code !== noRespondersStatus) return fromBinary(method.output, reply.data);
      // Nobody got the call, so sending it again cannot repeat an effect.
      if (performance.now() >= giveUpAt) throw unavailable(method, 'is not running');
      await pause(backoff(attempt, 25, 500), signal);
    }
  }

  /** Tells every replica that is listening now, and waits for none. */
  announce<Input extends DescMessage>(
    method: DescMethodUnary<Input>,
    request: MessageInitShape<Input>,
  ): void {
    const body = toBinary(method.input, create(method.input, request));
    this.nats.connection.publish(wire.subjectOf(wire.everyReplica, method), body, { headers: callHeaders() });
  }

  private exchange(
    method: DescMethod,
    to: wire.Address,
    body: Uint8Array,
    signal?: AbortSignal,
  ): Promise<Msg> {
    signal?.throwIfAborted();
    const replyTo = `${this.inbox}.${this.calls++}`;
    this.nats.connection.publish(wire.subjectOf(to, method), body, {
      reply: replyTo,
      headers: callHeaders(),
    });
    const giveUpAt = performance.now() + longestCallMs;

    return new Promise((resolve, reject) => {
      const end = (settle: () => void): void => {
        clearTimeout(silence);
        signal?.removeEventListener('abort', abort);
        this.awaitingReply.delete(replyTo);
        settle();
      };
      const fail = (error: unknown): void => end(() => reject(error));
      const abort = (): void => fail(signal?.reason);
      const silence = setTimeout(() => fail(unavailable(method, 'stopped answering')), wire.silenceLimitMs);
      signal?.addEventListener('abort', abort);
      this.awaitingReply.set(replyTo, (reply) => {
        if (reply.headers?.get(wire.replyHeader) !== 'working') end(() => resolve(reply));
        else if (performance.now() > giveUpAt) fail(tookTooLong(method));
        else silence.refresh();
      });
    });
  }
}

function callHeaders(): MsgHdrs {
  const result = headers();
  result.set(wire.principalHeader, encodeURIComponent(currentPrincipal()));
  const traceparent = currentTraceparent();
  if (traceparent) result.set(wire.traceHeader, traceparent);
  return result;
}

const unavailable = (method: DescMethod, how: string): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'SERVICE_UNAVAILABLE',
    message: `The service that handles ${method.name} ${how}. Try again.`,
  });

const tookTooLong = (method: DescMethod): TorporError =>
  new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'CALL_TOO_LONG',
    message: `${method.name} has not ended after 10 minutes, the limit of a call. It goes on in the background.`,
  });
