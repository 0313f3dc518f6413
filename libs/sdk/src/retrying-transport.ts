import type { DescMethod } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import { isPassing, neverArrived, type RetryOptions, retrying } from './retries.js';
import type { OpenTransport } from './transport.js';

const readsOrSets = /^(Get|List|Search|Describe|Stat|Read|Download|Watch|Apply)([A-Z]|$)/;
const alsoRepeatable = [
  'AttachCommand',
  'ResumeActor',
  'SuspendActor',
  'PauseActor',
  'LabelActor',
  'ResizeCommand',
  'HaltOperation',
];

/** A method is taken to be unsafe unless it is known not to be. */
export const isRepeatable = ({ name, input }: DescMethod, request: unknown): boolean =>
  readsOrSets.test(name) ||
  alsoRepeatable.includes(name) ||
  ('requestId' in input.field && Boolean((request as { requestId?: string }).requestId));

const clientClosed = (): TorporError =>
  new TorporError({ code: 'CANCELLED', reason: 'CLIENT_CLOSED', message: 'The client has been closed.' });

async function* streamOf<Item>(first: Item[], rest?: AsyncIterator<Item>): AsyncGenerator<Item> {
  yield* first;
  if (rest) yield* { [Symbol.asyncIterator]: () => rest };
}

/** Closing it is final, or else a retry would connect again. All attempts of a call share its deadline. */
export function withRetries(
  { transport, close }: OpenTransport,
  { attempts }: RetryOptions,
  defaultTimeoutMs: number,
): OpenTransport {
  let isClosed = false;

  async function whileOpen<Result>(call: () => Promise<Result>): Promise<Result> {
    if (isClosed) throw clientClosed();
    return call().catch((error: unknown) => Promise.reject(isClosed ? clientClosed() : error));
  }

  function repeating<Result>(
    call: (timeoutMs: number) => Promise<Result>,
    timeoutMs: number,
    { isSafe, signal }: { isSafe: boolean; signal?: AbortSignal },
  ): Promise<Result> {
    const deadline = timeoutMs > 0 ? performance.now() + timeoutMs : undefined;
    const timeLeft = (): number => (deadline ? Math.max(1, Math.ceil(deadline - performance.now())) : 0);
    const isWorthRetrying = isSafe ? isPassing : neverArrived;
    return retrying(() => whileOpen(() => call(timeLeft())), { attempts, deadline, isWorthRetrying, signal });
  }

  return {
    close() {
      isClosed = true;
      close();
    },
    transport: {
      unary: (method, signal, timeoutMs, header, request, values) =>
        repeating(
          (timeLeft) => transport.unary(method, signal, timeLeft, header, request, values),
          timeoutMs ?? defaultTimeoutMs,
          { signal, isSafe: isRepeatable(method, request) },
        ),
      async stream(method, signal, timeoutMs, header, input, values) {
        // What a caller streams cannot be read a second time.
        if (method.methodKind !== 'server_streaming')
          return whileOpen(() => transport.stream(method, signal, timeoutMs, header, input, values));
        const { value: request } = await input[Symbol.asyncIterator]().next();
        // A refusal may come in place of the first message. After that message, a repeat would give it twice.
        return repeating(
          async (timeLeft) => {
            const response = await transport.stream(
              method,
              signal,
              timeLeft,
              header,
              streamOf([request]),
              values,
            );
            const messages = response.message[Symbol.asyncIterator]();
            const first = await messages.next();
            const rest = { next: () => whileOpen(() => messages.next()) };
            return { ...response, message: first.done ? streamOf([]) : streamOf([first.value], rest) };
          },
          timeoutMs ?? 0,
          { signal, isSafe: isRepeatable(method, request) },
        );
      },
    },
  };
}
