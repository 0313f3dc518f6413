import http from 'node:http';
import https from 'node:https';
import type { DescMethod } from '@bufbuild/protobuf';
import type { Interceptor, Transport } from '@connectrpc/connect';
import { createConnectTransport, createGrpcTransport } from '@connectrpc/connect-node';
import { TorporError } from '#errors';
import { ExecService, FileService } from '#protocol/public';
import { cancelled, toTorporError } from './failures.js';
import type { RetryOptions } from './retries.js';
import { withRetries } from './retrying-transport.js';
import { SessionManager } from './session-manager.js';
import type { Target } from './target.js';

export type CallDefaults = {
  /**
   * The deadline of a call that names none. Default: ten minutes, the most that the server allows.
   * A stream of responses or of a file's content has no deadline but its own.
   */
  timeoutMs?: number;
  /** Sent with every call, such as `traceparent`. */
  headers?: Record<string, string>;
  /** Tries a failed call again where that is safe. Default: on for `new Torpor()`, and off for `connect()`. */
  retry?: boolean | RetryOptions;
};

export type OpenTransport = { transport: Transport; close(): void };

const longestCallMs = 600_000;

function open(target: Target, { timeoutMs = longestCallMs, headers }: CallDefaults): OpenTransport {
  const defaults = { ...(target.token && { authorization: `Bearer ${target.token}` }), ...headers };
  const addHeaders: Interceptor = (next) => (request) => {
    for (const [name, value] of Object.entries(defaults)) {
      if (!request.header.has(name)) request.header.set(name, value);
    }
    return next(request);
  };
  const options = { baseUrl: target.baseUrl, defaultTimeoutMs: timeoutMs, interceptors: [addHeaders] };

  if (target.protocol === 'grpc') {
    const sessionManager = new SessionManager(target.baseUrl, undefined, target.tls);
    return {
      transport: createGrpcTransport({ ...options, sessionManager }),
      close: () => sessionManager.abort(),
    };
  }
  const { Agent } = target.tls ? https : http;
  const agent = new Agent({ keepAlive: true, ...target.tls });
  return {
    transport: createConnectTransport({ ...options, httpVersion: '1.1', nodeOptions: { agent } }),
    close: () => agent.destroy(),
  };
}

const noDeadline = 0;
const certificateIgnored = ['TOKEN_MISSING', 'CERTIFICATE_MISSING'];

const notAccepted = ({ code, reason }: TorporError, { endpoint }: Target): TorporError =>
  new TorporError({
    code,
    reason,
    message:
      `${endpoint} does not accept the client certificate. It must be current, come from the server's ` +
      "client CA, and have a URI name that is not an actor's.",
  });

const isOpenEnded = ({ methodKind, parent }: DescMethod): boolean =>
  methodKind === 'server_streaming' || parent === ExecService || parent === FileService;

/** An interceptor cannot do this: Connect wraps what one throws. */
function withTorporErrors(transport: Transport, target: Target): Transport {
  const failing =
    (signal: AbortSignal | undefined) =>
    (error: unknown): never => {
      const failure = signal?.aborted ? cancelled(signal) : toTorporError(error, target);
      throw target.tls?.cert && certificateIgnored.includes(failure.reason)
        ? notAccepted(failure, target)
        : failure;
    };
  async function* explained<Item>(messages: AsyncIterable<Item>, signal?: AbortSignal): AsyncIterable<Item> {
    try {
      yield* messages;
    } catch (error) {
      failing(signal)(error);
    }
  }
  return {
    unary: (method, signal, ...rest) => transport.unary(method, signal, ...rest).catch(failing(signal)),
    async stream(method, signal, timeoutMs, ...rest) {
      const deadline = timeoutMs ?? (isOpenEnded(method) ? noDeadline : undefined);
      const response = await transport.stream(method, signal, deadline, ...rest).catch(failing(signal));
      return { ...response, message: explained(response.message, signal) };
    },
  };
}

/** A transport whose calls fail with TorporError. */
export function openTransport(target: Target, defaults: CallDefaults): OpenTransport {
  const { transport, close } = open(target, defaults);
  const explaining = { transport: withTorporErrors(transport, target), close };
  const { retry, timeoutMs = longestCallMs } = defaults;
  return retry ? withRetries(explaining, retry === true ? {} : retry, timeoutMs) : explaining;
}
