import http from 'node:http';
import https from 'node:https';
import type { Interceptor, Transport } from '@connectrpc/connect';
import { createConnectTransport, createGrpcTransport } from '@connectrpc/connect-node';
import { toTorporError } from './failures.js';
import { SessionManager } from './session-manager.js';
import type { Target } from './target.js';

export type CallDefaults = {
  /** The deadline of a call that names none. Default: ten minutes, the most that the server allows. */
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
    const sessionManager = new SessionManager(target.baseUrl);
    return {
      transport: createGrpcTransport({ ...options, sessionManager }),
      close: () => sessionManager.abort(),
    };
  }
  const { Agent } = new URL(target.baseUrl).protocol === 'https:' ? https : http;
  const agent = new Agent({ keepAlive: true });
  return {
    transport: createConnectTransport({ ...options, httpVersion: '1.1', nodeOptions: { agent } }),
    close: () => agent.destroy(),
  };
}

/** A transport whose calls fail with TorporError. An interceptor cannot do it: Connect wraps what one throws. */
export function openTransport(target: Target, defaults: CallDefaults): OpenTransport {
  const { transport, close } = open(target, defaults);
  const fail = (error: unknown): never => {
    throw toTorporError(error, target);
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
      async stream(...call) {
        const response = await transport.stream(...call).catch(fail);
        return { ...response, message: explained(response.message) };
      },
    },
  };
}
