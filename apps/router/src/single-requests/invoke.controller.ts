import { Controller } from '@nestjs/common';
import { unlessAborted } from '#concurrency';
import { refOf } from '#domain';
import { TorporError } from '#errors';
import { FairQueue } from '#fairness';
import { currentPrincipal, Handles, type Reply } from '#messaging';
import { type InvokeActorRequest, InvokeService } from '#protocol';
import { exchange } from './exchange.js';
import { SingleRequests } from './single-requests.js';

const { invokeActor } = InvokeService.method;

const longestBodyBytes = 256 * 1024;
const defaultTimeoutSeconds = 30;
const callLimit = 256;

const tooManyCalls = (): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'TOO_MANY_CALLS',
    message: `A router has ${callLimit} calls of InvokeActor under way, which is its limit, and you have your share. Wait for one, or use ingress.`,
  });

@Controller()
export class InvokeController {
  /** Each call holds its bodies in memory. */
  private readonly places = new FairQueue(callLimit);

  constructor(private readonly requests: SingleRequests) {}

  @Handles(invokeActor)
  async invoke(request: InvokeActorRequest): Promise<Reply<typeof invokeActor>> {
    const stop = new AbortController();
    const leave = this.places.enter({ atespace: currentPrincipal(), uid: '' }, () =>
      stop.abort(tooManyCalls()),
    );
    if (!leave) throw tooManyCalls();
    return unlessAborted(this.send(request, stop), stop.signal).finally(leave);
  }

  private async send(request: InvokeActorRequest, stop: AbortController): Promise<Reply<typeof invokeActor>> {
    const { stream, woke } = await this.requests.connect(refOf(request.actor), request.port, stop);
    stop.signal.addEventListener('abort', () => stream.abandon());
    const limitMs = 1000 * (request.timeoutSeconds || defaultTimeoutSeconds);
    const { status, fields, body, cut } = await exchange(
      stream,
      { ...request, method: request.method || 'GET', path: request.urlPath || '/' },
      { limitMs, longestBodyBytes, keepsBody: true },
    );
    const headers = fields.map(([name, value]) => ({ name, value }));
    return { status, headers, body, truncated: cut !== undefined, woke };
  }
}
