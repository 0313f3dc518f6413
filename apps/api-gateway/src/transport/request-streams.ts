import { type DescMethod, isMessage, type Message } from '@bufbuild/protobuf';
import { unlessAborted } from '#concurrency';
import { TorporError } from '#errors';
import { ExecService, FileService } from '#protocol';
import { type ApiCall, cancelled, gatewayStopping, type Request } from './api-call.js';

/** Made once, since it ends every such call, and a stack trace is dear. */
const callEnded = cancelled();

const longestUnaryMs = 60 * 60_000;

const tookTooLong = (): TorporError =>
  new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'CALL_TOO_LONG',
    message: 'A call without a stream may last an hour. Use a stream, or a background command.',
  });

export const reachesInside = ({ parent }: DescMethod): boolean =>
  parent === ExecService || parent === FileService;

async function* whileAllowed(requests: AsyncIterable<Message>, signal: AbortSignal): AsyncGenerator<Message> {
  for await (const request of requests) {
    signal.throwIfAborted();
    yield request;
  }
  signal.throwIfAborted();
}

/** Has the signal end the handling of a request, and pass on no more of a stream of them. */
export const handleUntil = (
  signal: AbortSignal,
  request: Request,
  handle: (request: Request) => Promise<unknown>,
): Promise<unknown> =>
  unlessAborted(handle(isMessage(request) ? request : whileAllowed(request, signal)), signal);

/** The calls that have one response and may last long. Aborting the `stream` of one answers its caller. */
export class LastingCalls {
  private readonly open = new Set<AbortController>();

  async run(
    call: ApiCall,
    request: Request,
    handle: (request: Request) => Promise<unknown>,
  ): Promise<unknown> {
    const stream = new AbortController();
    const end = (): void => stream.abort(callEnded);
    const limit = isMessage(request)
      ? setTimeout(() => stream.abort(tookTooLong()), longestUnaryMs)
      : undefined;
    if (call.signal.aborted) end();
    call.signal.addEventListener('abort', end, { once: true });
    call.stream = stream;
    call.signal = stream.signal;
    this.open.add(stream);
    try {
      return await handleUntil(stream.signal, request, handle);
    } finally {
      this.open.delete(stream);
      clearTimeout(limit);
      end();
    }
  }

  /** Closing their connections would look as if their callers had left, which kills a command. */
  endAll(): void {
    for (const stream of this.open) stream.abort(gatewayStopping());
  }
}
