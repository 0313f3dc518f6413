import { create, type Message } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import { FairQueue } from '#fairness';
import { explained, withCallContext } from '#messaging';
import { type ApiCall, cancelled, gatewayStopping, type IncomingCall } from './api-call.js';

type Replies = AsyncGenerator<Message>;

/** The server-streaming calls that are under way. Their controllers are async generators. */
export class ResponseStreams {
  private readonly open = new Set<AbortController>();
  private readonly places: FairQueue;

  constructor(private readonly limit = 256) {
    this.places = new FairQueue(limit);
  }

  async *run(incoming: IncomingCall, begin: (call: ApiCall) => Promise<unknown>): Replies {
    const ending = new AbortController();
    const call: ApiCall = { ...incoming, principal: '', signal: ending.signal, stream: ending };
    let replies: Replies | undefined;
    let leave: (() => void) | undefined;
    // Not left to `finally` alone, since Connect stops asking for responses without ending their source.
    const release = (): void => {
      this.open.delete(ending);
      leave?.();
      ending.abort(cancelled());
      replies?.return(undefined).catch(() => {});
    };
    incoming.signal.addEventListener('abort', release, { once: true });
    try {
      if (incoming.signal.aborted) throw cancelled();
      this.open.add(ending);
      const source = (await begin(call)) as Replies;
      replies = source;
      call.signal.throwIfAborted();
      // Only now is the caller known. A stream may span atespaces, so it is principals that share the places.
      leave = this.places.enter({ atespace: call.principal, uid: '' }, () =>
        ending.abort(tooManyStreams(this.limit)),
      );
      if (!leave) throw tooManyStreams(this.limit);
      for (;;) {
        // A generator runs in the context of whoever asks for its next value.
        const reply = await withCallContext(call, () => source.next());
        call.signal.throwIfAborted();
        if (reply.done) return;
        yield create(call.method.output, reply.value);
      }
    } catch (error) {
      throw call.signal.aborted ? call.signal.reason : explained(error);
    } finally {
      release();
    }
  }

  /** Tells each caller to go on elsewhere. */
  endAll(): void {
    const stopping = gatewayStopping();
    for (const ending of this.open) ending.abort(stopping);
  }
}

const tooManyStreams = (limit: number): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'TOO_MANY_STREAMS',
    message: `This gateway has ${limit} such streams open, which is its limit, and you have your share. End one, or use another gateway.`,
  });
