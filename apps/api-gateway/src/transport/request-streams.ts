import type { Message } from '@bufbuild/protobuf';
import { unlessAborted } from '#concurrency';
import type { ApiCall } from './api-call.js';

/** Runs a client-streaming call so that aborting its `stream` answers the caller, and passes on no more. */
export async function receiving(
  call: ApiCall,
  requests: AsyncIterable<Message>,
  handle: (requests: AsyncIterable<Message>) => Promise<unknown>,
): Promise<unknown> {
  const stream = new AbortController();
  call.stream = stream;
  async function* whileAllowed(): AsyncGenerator<Message> {
    for await (const request of requests) {
      stream.signal.throwIfAborted();
      yield request;
    }
    stream.signal.throwIfAborted();
  }
  try {
    return await unlessAborted(handle(whileAllowed()), stream.signal);
  } finally {
    stream.abort();
  }
}
