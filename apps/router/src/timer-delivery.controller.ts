import { type IncomingMessage, request } from 'node:http';
import { Controller } from '@nestjs/common';
import { unlessAborted } from '#concurrency';
import {
  actorKind,
  effectiveSettings,
  identityOf,
  present,
  recordFailure,
  refOf,
  templateKind,
} from '#domain';
import { hasReason, TorporError } from '#errors';
import { Resources } from '#event-store';
import { currentPrincipal, Handles, type Reply } from '#messaging';
import { ActorState, type DeliverTimerRequest, TimerDeliveryService, type TimerRequest } from '#protocol';
import type { TunnelStream } from '#tunnel';
import { Connector, Wait } from '#waking';
import { brokenAnswer } from './forwarding/failures.js';
import { textOf } from './refusal.js';

const { deliverTimer } = TimerDeliveryService.method;

/** Nobody reads the answer's body, so beyond this the status stands. */
const longestAnswerBytes = 1024 * 1024;

const noAnswerWithin = (limitMs: number): TorporError =>
  new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'ACTOR_SILENT',
    message: `The actor gave no whole answer within ${limitMs / 1000} s. It may have acted on the request.`,
  });

/** Sends timers' requests, which wait for their actors as those of ingress do. */
@Controller()
export class TimerDeliveryController {
  constructor(
    private readonly resources: Resources,
    private readonly connector: Connector,
  ) {}

  @Handles(deliverTimer)
  async deliver(delivery: DeliverTimerRequest): Promise<Reply<typeof deliverTimer>> {
    let stream: TunnelStream;
    try {
      stream = await this.connect(delivery);
    } catch (error) {
      if (hasReason(error, 'PORT_CLOSED')) return { failure: recordFailure(error) };
      throw error instanceof TorporError ? new TorporError({ ...error, message: textOf(error) }) : error;
    }
    const limit = AbortSignal.timeout(Math.ceil(delivery.limitMs));
    try {
      return { httpStatus: await unlessAborted(statusOf(present(delivery.request), stream), limit) };
    } catch (cause) {
      return {
        failure: recordFailure(limit.aborted ? noAnswerWithin(delivery.limitMs) : brokenAnswer(cause)),
      };
    } finally {
      stream.abandon();
    }
  }

  private async connect(delivery: DeliverTimerRequest): Promise<TunnelStream> {
    const actor = await this.resources.get(actorKind, present(delivery.actor));
    const template = await this.resources.find(templateKind, refOf(actor.template?.metadata));
    const destination = {
      actor: identityOf(actor),
      port: delivery.request?.port || effectiveSettings(actor, template).port,
      placement: actor.state === ActorState.RUNNING ? actor.placement : undefined,
      principal: currentPrincipal(),
    };
    return this.connector.connect(destination, new Wait(destination.actor, new AbortController()));
  }
}

/** Waits for the end of the answer, since a program may send its head before it has done the work. */
async function statusOf(
  { method, path, headers, body }: TimerRequest,
  stream: TunnelStream,
): Promise<number> {
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    const length = body || method !== 'GET' ? { 'content-length': Buffer.byteLength(body) } : {};
    request({
      method,
      path,
      headers: { host: 'localhost', ...headers, ...length, connection: 'close' },
      createConnection: () => stream,
    })
      .on('response', resolve)
      .on('error', reject)
      .on('close', () => reject(new Error('the connection was closed')))
      .end(body);
  });
  let bytes = 0;
  for await (const piece of answer) {
    bytes += piece.length;
    if (bytes > longestAnswerBytes) break;
  }
  return answer.statusCode ?? 0;
}
