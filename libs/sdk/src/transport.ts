import http from 'node:http';
import https from 'node:https';
import type { Interceptor, Transport } from '@connectrpc/connect';
import { createConnectTransport, createGrpcTransport } from '@connectrpc/connect-node';
import { TorporError } from '#errors';
import { toTorporError } from './failures.js';
import { SessionManager } from './session-manager.js';
import type { Target } from './target.js';

export type CallDefaults = {
  /**
   * The deadline of a call that names none. Default: ten minutes, the most that the server allows.
   * A stream of responses has no deadline but its own.
   */
  timeoutMs?: number;
  /** Sent with every call, such as `traceparent`. */
  headers?: Record<string, string>;
};

export type OpenTransport = { transport: Transport; close(): void };

function open(target: Target, { timeoutMs = 600_000, headers }: CallDefaults): OpenTransport {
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

/** A transport whose calls fail with TorporError. An interceptor cannot do it: Connect wraps what one throws. */
export function openTransport(target: Target, defaults: CallDefaults): OpenTransport {
  const { transport, close } = open(target, defaults);
  const fail = (error: unknown): never => {
    const failure = toTorporError(error, target);
    throw target.tls?.cert && certificateIgnored.includes(failure.reason)
      ? notAccepted(failure, target)
      : failure;
  };
  async function* explained<Item>(messages: AsyncIterable<Item>): AsyncIterable<Item> {
    try {
      yield* messages;
    } catch (error) {
      fail(error);
    }
  }
  return {
    close,
    transport: {
      unary: (...call) => transport.unary(...call).catch(fail),
      async stream(method, signal, timeoutMs, ...rest) {
        const deadline = timeoutMs ?? (method.methodKind === 'server_streaming' ? noDeadline : undefined);
        const response = await transport.stream(method, signal, deadline, ...rest).catch(fail);
        return { ...response, message: explained(response.message) };
      },
    },
  };
}
