import { unlessAborted } from '#concurrency';
import { TorporError } from '#errors';
import type { TunnelStream } from '#tunnel';
import type { Caller } from '../callers/caller.js';
import { Http2Caller } from '../callers/http2-caller.js';
import { brokenAnswer } from './failures.js';
import { forwardGrpc } from './grpc.js';
import { forwardHttp } from './http.js';

/** Sends one request through a connection to its actor, relays the answer, and closes the connection. */
export async function forward(caller: Caller, actor: TunnelStream, silenceLimitMs: number): Promise<void> {
  const { signal } = caller.stop;
  try {
    signal.throwIfAborted();
    // Said here, since many programs never say it, and a caller that is refused has still sent no body.
    if (caller.headers.expect?.toLowerCase() === '100-continue') caller.inform(100, []);
    const isGrpc = caller instanceof Http2Caller && caller.isGrpc;
    await unlessAborted(
      isGrpc ? forwardGrpc(caller, actor, silenceLimitMs) : forwardHttp(caller, actor, silenceLimitMs),
      signal,
    );
  } catch (cause) {
    throw cause instanceof TorporError ? cause : brokenAnswer(cause);
  } finally {
    if (caller.body?.readableEnded === false) actor.abandon();
    else actor.destroy();
    // An actor may answer before it has read the request, and the caller may not read until it has sent it.
    caller.body?.unpipe().resume();
  }
}
