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
import { Inject, Injectable } from '@nestjs/common';
import { headers, type Msg, type MsgHdrs } from 'nats';
import { backoff, pause } from '#concurrency';
import { type Failure, TorporError } from '#errors';
import { currentTraceparent } from '#telemetry';
import { currentPrincipal } from './call-context.js';
import { Nats } from './nats.js';
import * as wire from './wire.js';
import { workerBroadcasts, workerMethods } from './worker-methods.js';

export type CallOptions = {
  to?: wire.Address;
  /** Ends the wait, not the work. */
  signal?: AbortSignal;
  /** How long to wait for a handler to appear. The default outlasts the restart of a service. */
  patienceMs?: number;
  /**
   * Says that it does no harm if the call runs twice, even at once. It is then sent again whenever its handler
   * is silent for a moment, so that a replica that froze or died costs the caller little.
   */
  repeatable?: boolean;
};

const noRespondersStatus = 503;
const longestCallMs = 10 * 60_000;

/** Calls the `@Handles` methods of other services. */
@Injectable()
export class Bus {
  private readonly inbox: string;
  private readonly awaitingReply = new Map<string, (reply: Msg) => void>();
  private calls = 0;

  /** The worker whose bus this is, if any. */
  private readonly worker: string | undefined;

  constructor(
    private readonly nats: Nats,
    @Inject(wire.ownAddress) address: wire.Address = wire.methodOwner,
  ) {
    this.worker = wire.workerIn(address);
    this.inbox = wire.newInbox(this.worker);
    for (const answerer of this.worker ? [undefined] : [undefined, '*']) {
      nats.connection.subscribe(wire.answerSubject(`${this.inbox}.*`, answerer), {
        callback: (error, reply) => {
          if (!error && isReadable(reply)) this.awaitingReply.get(reply.subject)?.(reply);
        },
      });
    }
  }

  async call<Input extends DescMessage, Output extends DescMessage>(
    method: DescMethodUnary<Input, Output>,
    request: MessageInitShape<Input>,
    { to = wire.methodOwner, signal, patienceMs = 10_000, repeatable }: CallOptions = {},
  ): Promise<MessageShape<Output>> {
    const body = toBinary(method.input, create(method.input, request));
    const giveUpAt = performance.now() + patienceMs;
    for (let attempt = 0; ; attempt++) {
      signal?.throwIfAborted();
      // The client drops what is published between two connections.
      const isConnected = this.nats.connectedSince !== undefined;
      const reply = isConnected && (await this.exchange(method, body, { to, signal, repeatable }));
      if (reply && kindOf(reply) === 'failure') throw new TorporError(reply.json<Failure>());
      if (reply && !wasNotBegun(reply)) return fromBinary(method.output, reply.data);
      // Nobody began the call, so sending it again cannot repeat an effect.
      if (performance.now() >= giveUpAt)
        throw unavailable(method, isConnected ? 'is not running' : 'is out of reach, since NATS is');
      await pause(backoff(attempt, 25, 500), signal);
    }
  }

  /** Tells every replica that is listening now, and waits for none. */
  announce<Input extends DescMessage>(
    method: DescMethodUnary<Input>,
    request: MessageInitShape<Input>,
  ): void {
    const body = toBinary(method.input, create(method.input, request));
    const to = workerBroadcasts.has(method.parent) ? wire.everyWorker : wire.everyReplica;
    this.nats.connection.publish(this.subjectOf(to, method), body, { headers: callHeaders() });
  }

  private subjectOf(to: wire.Address, method: DescMethod): string {
    if (!this.worker) return wire.subjectOf(to, method);
    if (!workerMethods.has(method)) throw new Error(`${method.name} is not among the workerMethods.`);
    return wire.subjectOf(wire.fromWorker(this.worker), method);
  }

  private exchange(
    method: DescMethod,
    body: Uint8Array,
    { to, signal, repeatable }: CallOptions & { to: wire.Address },
  ): Promise<Msg> {
    const replyTo = `${this.inbox}.${this.calls++}`;
    // NATS itself says at the first that nobody listens. No worker but the one that was called can answer.
    const answerSubjects = [replyTo, wire.answerSubject(replyTo, wire.workerIn(to))];
    const options = { reply: replyTo, headers: callHeaders() };
    const send = (): void => this.nats.connection.publish(this.subjectOf(to, method), body, options);
    send();
    const giveUpAt = performance.now() + longestCallMs;

    return new Promise((resolve, reject) => {
      const end = (settle: () => void): void => {
        clearTimeout(silence);
        clearInterval(repeats);
        signal?.removeEventListener('abort', abort);
        for (const subject of answerSubjects) this.awaitingReply.delete(subject);
        settle();
      };
      const fail = (error: unknown): void => end(() => reject(error));
      const abort = (): void => fail(signal?.reason);
      const silence = setTimeout(() => fail(unavailable(method, 'stopped answering')), wire.silenceLimitMs);
      const repeat = (): unknown => this.nats.connection.isClosed() || send();
      const repeats = repeatable ? setInterval(repeat, wire.repeatAfterMs) : undefined;
      signal?.addEventListener('abort', abort);
      const receive = (reply: Msg): void => {
        if (kindOf(reply) !== 'working') end(() => resolve(reply));
        else if (performance.now() > giveUpAt) fail(tookTooLong(method));
        else for (const timer of [silence, repeats]) timer?.refresh();
      };
      for (const subject of answerSubjects) this.awaitingReply.set(subject, receive);
    });
  }
}

const kindOf = (reply: Msg): wire.ReplyKind | undefined =>
  (reply.headers?.get(wire.replyHeader) || undefined) as wire.ReplyKind | undefined;

/** Headers are parsed when first read, and what a subscription's callback throws ends the connection. */
function isReadable(reply: Msg): boolean {
  try {
    kindOf(reply);
    return true;
  } catch {
    return false;
  }
}

const wasNotBegun = (reply: Msg): boolean =>
  reply.headers?.code === noRespondersStatus || kindOf(reply) === 'declined';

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
